clouds:
- scaleway:
    clusterID: 11111111-1111-4111-8111-111111111111
    region: fr-par
    secretKey: {file: /etc/scaleway/secret-key}
  groups:
    workers: {minSize: 0, maxSize: 20}
