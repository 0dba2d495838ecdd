version: 1
clouds:
- scaleway:
    clusterID: 11111111-1111-4111-8111-111111111111
    region: fr-par
    secretKey: {file: /etc/scaleway/secret-key}
  prefix: scw-
  rateLimit: {perSecond: 5, burst: 10}
  groups:
    workers:
      minSize: 0
      maxSize: 20
      price: {perHour: 0.06, currency: EUR}
      template:
        reserved: {cpu: 250m, memory: 1.5Gi}
        labels: {tier: batch}
