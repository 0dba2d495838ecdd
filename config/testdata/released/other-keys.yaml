# The keys of each cloud that the other samples do not have.
clouds:
- exoscale:
    zone: de-fra-1
    clusterID: 11111111-1111-4111-8111-111111111111
    apiKey: key
    apiSecret: secret
    apiEnvironment: api
- huaweicloud:
    region: cn-north-4
    projectID: "0123456789abcdef0123456789abcdef"
    clusterID: 33333333-3333-4333-8333-333333333333
    accessKey: key
    secretKey: secret
    securityToken: token
- rancher:
    url: https://rancher.example.com
    token: token
    clusterName: demo
    clusterNamespace: fleet-other
    clusterAPIVersion: v1beta1
    caFile: /etc/rancher/ca.crt
    allowPools: [workers]
- datacrunch:
    clusterName: training
    clientID: id
    clientSecret: secret
    adopt: true
    groups:
    - name: h100
      minSize: 0
      maxSize: 8
      instanceType: 1H100.80S.30V
      locations: [FIN-01]
      purchase: spot
      pricing: fixed
      image: ubuntu-24.04
      sshKeyIDs: [00000000-0000-4000-8000-000000000000]
      volumes: [{sizeGB: 500, type: NVMe}]
      gpus: 1
      hostnamePrefix: gpu
      providerID: datacrunch
      script: {inline: "echo joining", template: true}
