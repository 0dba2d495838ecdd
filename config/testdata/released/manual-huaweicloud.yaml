clouds:
- huaweicloud:
    region: cn-north-4
    projectID: "0123456789abcdef0123456789abcdef"
    accessKey: {file: /etc/huaweicloud/access-key}
    secretKey: {file: /etc/huaweicloud/secret-key}
  groups:
    workers: {}
    gpu:
      price: {perHour: 8.5, currency: CNY}
      template:
        taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
