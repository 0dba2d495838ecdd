package e2e_test

import (
	"encoding/base64"
	"fmt"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

type secretData = map[string]string

// setup is a Secret that users of a cloud's existing provider have, and the values
// that go with it. In both, $URL stands for the simulator's.
type setup struct {
	name       string
	face       sim.Face
	secretName string
	secret     func(*sim.Cloud) secretData
	values     string
}

var (
	script = base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\necho joining\n"))

	exoscaleSecret = func(c *sim.Cloud) secretData {
		return secretData{"api-key": exoscalesim.APIKey, "api-secret": c.Secret(), "api-zone": exoscalesim.Zone}
	}
)

var setups = []setup{
	{
		name: "scaleway-variables", face: scalewaysim.Face, secretName: "scaleway",
		secret: func(c *sim.Cloud) secretData {
			return secretData{"CLUSTER_ID": scalewaysim.ClusterID, "SCW_REGION": scalewaysim.Region, "SCW_SECRET_KEY": c.Secret() + "\n"}
		},
		values: `{cloudProvider: scaleway, envFromSecret: scaleway, extraEnv: {SCW_API_URL: "$URL", SCW_ALLOW_POOLS: workers}}`,
	},
	{
		name: "scaleway-file", face: scalewaysim.Face, secretName: "scaleway",
		secret: func(c *sim.Cloud) secretData {
			return secretData{"config.json": fmt.Sprintf(`{"cluster_id": %q, "region": %q, "secret_key": %q, "api_url": "$URL"}`,
				scalewaysim.ClusterID, scalewaysim.Region, c.Secret())}
		},
		values: `{cloudProvider: scaleway, cloudConfigSecret: {name: scaleway, key: config.json}, extraEnv: {SCW_ALLOW_POOLS: workers}}`,
	},
	{
		name: "exoscale-upstream-values", face: exoscalesim.SKS, secretName: "exoscale-upstream-values-exoscale-cluster-autoscaler", secret: exoscaleSecret,
		values: `{cloudProvider: exoscale, autoDiscovery: {clusterName: dummy}, extraEnv: {EXOSCALE_API_ENDPOINT: "$URL"}}`,
	},
	{
		name: "exoscale-pools", face: exoscalesim.Pools, secretName: "exoscale-api-credentials", secret: exoscaleSecret,
		values: `
cloudProvider: exoscale
secretKeyRefNameOverride: exoscale-api-credentials
autoscalingGroups: [{name: workers, minSize: 1, maxSize: 5}]
extraEnv: {EXOSCALE_API_ENDPOINT: "$URL"}`,
	},
	{
		name: "huaweicloud-as", face: huaweicloudsim.AS, secretName: "cluster-autoscaler-cloud-config",
		secret: func(c *sim.Cloud) secretData {
			return secretData{"cloud-config": huaweicloudsim.CloudConfig(c, "$URL")}
		},
		values: `
cloudProvider: huaweicloud
cloudConfigSecret: {name: cluster-autoscaler-cloud-config}
autoscalingGroups: [{name: workers, minSize: 1, maxSize: 5}]`,
	},
	{
		name: "huaweicloud-cce-own-config", face: huaweicloudsim.CCE, secretName: "huawei",
		secret: func(c *sim.Cloud) secretData { return secretData{"ak": huaweicloudsim.AccessKey, "sk": c.Secret()} },
		values: fmt.Sprintf(`
extraVolumeSecrets: {huawei: {mountPath: /secrets/huawei}}
config:
  clouds:
    - huaweicloud:
        region: %s
        projectID: %q
        clusterID: %s
        accessKey: {file: /secrets/huawei/ak}
        secretKey: {file: /secrets/huawei/sk}
        cceEndpoint: $URL
        ecsEndpoint: $URL`, huaweicloudsim.Region, huaweicloudsim.ProjectID, huaweicloudsim.ClusterID),
	},
	{
		name: "rancher-upstream-values", face: ranchersim.Face, secretName: "rancher",
		secret: func(c *sim.Cloud) secretData {
			return secretData{"config.yaml": fmt.Sprintf("url: $URL\ntoken: %s\nclusterName: %s\nclusterNamespace: %s\n",
				c.Secret(), ranchersim.ClusterName, ranchersim.Namespace)}
		},
		values: `
cloudProvider: rancher
cloudConfigPath: /etc/rancher/config.yaml
extraVolumeSecrets: {cloud-config: {name: rancher, mountPath: /etc/rancher}}`,
	},
	{
		name: "rancher-token", face: ranchersim.Face, secretName: "rancher",
		secret: func(c *sim.Cloud) secretData { return secretData{"token": c.Secret()} },
		values: `
cloudProvider: rancher
extraEnv: {RANCHER_URL: "$URL", RANCHER_CLUSTER_NAME: ` + ranchersim.ClusterName + `}
extraEnvSecrets: {RANCHER_TOKEN: {name: rancher, key: token}}`,
	},
	{
		name: "datacrunch-vendor", face: datacrunchsim.Face, secretName: "verda",
		secret: func(c *sim.Cloud) secretData {
			return secretData{
				"VERDA_CLIENT_ID": datacrunchsim.ClientID, "VERDA_CLIENT_SECRET": c.Secret(), "VERDA_BASE_URL": "$URL" + datacrunchsim.BasePath,
				"cluster-config": fmt.Sprintf(`{"clusterName": %q, "image": {"gpu": %q}, "sshKeyIDs": [%q], "availableLocations": [%q], "startupScript": %q}`,
					datacrunchsim.ClusterName, datacrunchsim.Image, datacrunchsim.SSHKeyID, datacrunchsim.Location, script),
			}
		},
		values: `
cloudProvider: datacrunch
envFromSecret: verda
cloudConfigSecret: {name: verda, key: cluster-config}
autoscalingGroups: [{name: workers, minSize: 0, maxSize: 5, hostnamePrefix: gpu, instanceType: ` + datacrunchsim.InstanceType + `}]`,
	},
	{
		name: "datacrunch-node-configs", face: datacrunchsim.Face, secretName: "datacrunch",
		secret: func(c *sim.Cloud) secretData {
			return secretData{
				"DATACRUNCH_CLIENT_ID": datacrunchsim.ClientID, "DATACRUNCH_CLIENT_SECRET": c.Secret(),
				"DATACRUNCH_CLUSTER_CONFIG_JSON": fmt.Sprintf(
					`{"node_configs": {"workers": {"image_type": %q, "ssh_key_ids": [%q], "instance_option": "on_demand_only", "startup_script_base64": %q}}}`,
					datacrunchsim.Image, datacrunchsim.SSHKeyID, script),
			}
		},
		values: fmt.Sprintf(`
cloudProvider: datacrunch
envFromSecret: datacrunch
extraEnv: {DATACRUNCH_BASE_URL: "$URL%s", DATACRUNCH_CLUSTER_NAME: %s}
autoscalingGroups: [{name: workers, minSize: 0, maxSize: 5, instanceType: %s, region: %s}]`,
			datacrunchsim.BasePath, datacrunchsim.ClusterName, datacrunchsim.InstanceType, datacrunchsim.Location),
	},
}
