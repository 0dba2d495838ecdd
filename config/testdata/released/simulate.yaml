version: 1
ignoreEnvironment: true
clouds:
- prefix: "scaleway/"
  scaleway:
    clusterID: 11111111-1111-4111-8111-111111111111
    region: fr-par
    secretKey: "9e3779b1-0000-4000-8000-000000000001"
    apiURL: http://127.0.0.1:41001
- prefix: "exoscale-sks/"
  exoscale:
    zone: de-fra-1
    clusterID: 11111111-1111-4111-8111-111111111111
    apiKey: EXO000000000000000000000001
    apiSecret: "2e2ac0ea-0000-4000-8000-00000000000a"
    apiEndpoint: http://127.0.0.1:41002/v2
  groups:
    "workers": {minSize: 1, maxSize: 10}
    "gpu": {minSize: 0, maxSize: 4}
- prefix: "exoscale-pools/"
  exoscale:
    zone: de-fra-1
    pools: [5c5581d4-0000-4000-8000-000000000014, afd9d5ab-0000-4000-8000-00000000001b]
    apiKey: EXO000000000000000000000001
    apiSecret: "be1e0823-0000-4000-8000-000000000013"
    apiEndpoint: http://127.0.0.1:41003/v2
  groups:
    "workers": {minSize: 1, maxSize: 10}
    "gpu": {minSize: 0, maxSize: 4}
- prefix: "huaweicloud-cce/"
  huaweicloud:
    region: cn-north-4
    projectID: "0123456789abcdef0123456789abcdef"
    accessKey: HPUASIMULATEDKEY0001
    secretKey: "4e114f5c-0000-4000-8000-00000000001c"
    ecsEndpoint: http://127.0.0.1:41004
    cceEndpoint: http://127.0.0.1:41004
    clusterID: 33333333-3333-4333-8333-333333333333
- prefix: "huaweicloud-as/"
  huaweicloud:
    region: cn-north-4
    projectID: "0123456789abcdef0123456789abcdef"
    accessKey: HPUASIMULATEDKEY0001
    secretKey: "de049695-0000-4000-8000-000000000025"
    ecsEndpoint: http://127.0.0.1:41005
    asEndpoint: http://127.0.0.1:41005
  groups:
    "workers": {}
    "gpu": {}
- prefix: "rancher/"
  rancher:
    url: http://127.0.0.1:41006
    token: "6df7ddce-0000-4000-8000-00000000002e"
    clusterName: demo
- prefix: "datacrunch/"
  datacrunch:
    clusterName: simulated
    clientID: simulated-client
    clientSecret: "9c229eb8-0000-4000-8000-000000000038"
    apiURL: http://127.0.0.1:41007/v1
    defaults:
      instanceType: 1H100.80S.30V
      locations: [FIN-01]
      image: ubuntu-24.04
      sshKeyIDs: [33333333-3333-4333-8333-333333333333]
      script: {inline: "echo joining as $PROVIDER_ID"}
    groups:
      - {name: "workers", minSize: 1, maxSize: 10}
      - {name: "gpu", minSize: 0, maxSize: 4}
