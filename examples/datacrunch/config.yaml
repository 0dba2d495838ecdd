# GPU nodes on DataCrunch (Verda) for a K3s cluster. Set VERDA_CLIENT_ID,
# VERDA_CLIENT_SECRET, K3S_URL and K3S_TOKEN, put in your SSH key's ID, and try:
#
#   nodegroupctl --config config.yaml resize h100 --by 1 --wait
version: 1
clouds:
- datacrunch:
    clusterName: training
    defaults:
      locations: [FIN-01, FIN-03]
      sshKeyIDs: [00000000-0000-4000-8000-000000000000]
      script:
        file: join-k3s.sh
        env:
          K3S_URL: {env: K3S_URL}
          # Use {file: PATH} for a token that rotates.
          K3S_TOKEN: {env: K3S_TOKEN}
          # An agent must not be newer than its server.
          INSTALL_K3S_CHANNEL: v1.34
    groups:
    - name: h100
      maxSize: 8
      instanceType: 1H100.80S.30V
      purchase: preferSpot
      image: 24.04.cuda12.9.docker
      diskGB: 200
      labels: {example.com/pool: gpu}
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    - name: cpu
      maxSize: 20
      instanceType: CPU.4V.16G
      image: 24.04.base
