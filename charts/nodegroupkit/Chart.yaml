apiVersion: v2
name: nodegroupkit
description: The stock Cluster Autoscaler for Scaleway, Exoscale, Huawei Cloud, Rancher and DataCrunch, with nodegroupkit as its provider
type: application
version: 0.1.0
appVersion: "v0.1.0"
kubeVersion: ">=1.32.0-0"
home: https://github.com/nodegroupkit/nodegroupkit
keywords: [autoscaling, cluster-autoscaler]
annotations:
  licenses: Apache-2.0
