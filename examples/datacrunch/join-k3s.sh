#!/bin/sh
# Joins a K3s cluster as an agent. The prelude has exported the NODE_ variables and
# PROVIDER_ID, and config.yaml the rest. K3s finds the image's NVIDIA runtime itself.
set -eu
: "${K3S_URL:?}" "${K3S_TOKEN:?}"

set -- agent --node-name "$NODE_NAME" --kubelet-arg "provider-id=$PROVIDER_ID" --node-label "$NODE_LABELS"
if [ -n "$NODE_TAINTS" ]; then
	set -- "$@" --node-taint "$NODE_TAINTS"
fi

# In a pipe, a failed download would pass for success.
installer=$(mktemp)
trap 'rm -f "$installer"' EXIT
curl --fail --silent --show-error --location --retry 10 --retry-all-errors --output "$installer" https://get.k3s.io
sh "$installer" "$@"
