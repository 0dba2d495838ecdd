clouds:
- rancher:
    url: https://rancher.example.com
    clusterName: demo
    token: {file: /etc/rancher/token}
  groups:
    workers:
      minSize: 1
      maxSize: 20
      price: {perHour: 0.12, currency: EUR}
