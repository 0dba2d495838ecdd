clouds:
- datacrunch:
    clusterName: training
    clientID: {env: VERDA_CLIENT_ID}
    clientSecret: {file: /etc/verda/client-secret}
    defaults:
      locations: [FIN-01, FIN-03]
      image: ubuntu-24.04-cuda-12.8-open-docker
      sshKeyIDs: [00000000-0000-4000-8000-000000000000]
      script: {inline: 'echo "join as $PROVIDER_ID"'}
    groups:
    - {name: h100, maxSize: 8, instanceType: 1H100.80S.30V, purchase: preferSpot, diskGB: 200}
