apiVersion: v2
name: former
description: Has the names and selectors that the autoscaler's own chart gives a release with fullnameOverride and podLabels.
version: 1.0.0
