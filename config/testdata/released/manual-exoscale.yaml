clouds:
- exoscale:
    zone: de-fra-1
    pools: [workers, gpu]
    apiKey: {file: /etc/exoscale/api-key}
    apiSecret: {file: /etc/exoscale/api-secret}
  groups:
    workers: {minSize: 1, maxSize: 10}
    gpu: {minSize: 0, maxSize: 2, price: {perHour: 1.23, currency: EUR}}
