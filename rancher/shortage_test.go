package rancher

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Each text is from the GitHub issue or file that its row names, cut short and without IDs.
var driverErrors = []struct {
	source, text string
	want         nodegroup.Reason
}{
	// Hetzner
	{"JonasProgrammer/docker-machine-driver-hetzner 71", "could not create server: we are unable to provision servers for this location, try with a different location or try later (resource_unavailable)", noCapacity},
	{"hetznercloud/packer-plugin-hcloud 198", "error during placement (resource_unavailable, 6c4be35cf2e8ed9d)", noCapacity},
	{"hetzneronline/community-content 933", "server limit exceeded (resource_limit_exceeded, d1798f30e86aa508)", quota},
	{"hetzneronline/community-content 933", "Primary IP limit exceeded (resource_limit_exceeded, 971c2996dc2dd6c0)", quota},
	{"JonasProgrammer/docker-machine-driver-hetzner 40", "could not wait for action: Creating server failed because of an unknown error. (unknown_error)", other},

	// EC2
	{"cattle-ops/terraform-aws-gitlab-runner 756", "Error launching instance: InsufficientInstanceCapacity: We currently do not have sufficient t3.medium capacity in the Availability Zone you requested (eu-central-1a).", noCapacity},
	{"cattle-ops/terraform-aws-gitlab-runner 756", "Error launching instance: RequestLimitExceeded: Request limit exceeded.", other},
	{"docker-archive-public/docker.machine 3271", "Error launching instance: InstanceLimitExceeded: Your quota allows for 0 more running instance(s). You requested at least 1", quota},
	{"scrapoxy/scrapoxy 202", "VcpuLimitExceeded: You have requested more vCPU capacity than your current vCPU limit of 32 allows", quota},
	{"aws/aws-sdk-js-v3 5340", "InsufficientCapacityOnHost", noCapacity},
	{"aws/karpenter-provider-aws pkg/errors/errors.go", "MaxSpotInstanceCountExceeded", quota},
	{"aws/karpenter-provider-aws pkg/errors/errors.go", "UnfulfillableCapacity", noCapacity},
	{"aws/karpenter-provider-aws pkg/errors/errors.go", "ReservationCapacityExceeded", noCapacity},
	{"aws/karpenter-provider-aws pkg/errors/errors.go", "InsufficientFreeAddressesInSubnet", noCapacity},

	// Azure, whose code for a quota has other uses
	{"hashicorp/terraform 10056", `Status=409 Code="OperationNotAllowed" Message="Operation results in exceeding quota limits of Core. Maximum allowed: 20`, quota},
	{"nforgeio/neonKUBE 1671", "Operation could not be completed as it results in exceeding approved Total Regional Cores quota. Additional details", quota},
	{"pulumi/examples 173", `Status=<nil> Code="SkuNotAvailable" Message="The requested size for resource`, noCapacity},
	{"Azure/azure-sdk-for-go-extensions pkg/errors/consts.go", "ZonalAllocationFailed", noCapacity},
	{"GoogleCloudPlatform/PerfKitBenchmarker 213", "Compute.OverconstrainedAllocationRequest : The VM size (or combination of VM sizes) required by this deployment cannot be provisioned", noCapacity},

	// Google
	{"golang/go 35987", "{Code:ZONE_RESOURCE_POOL_EXHAUSTED Location: Message:The zone 'projects/p/zones/us-central1-f' does not have enough resources available to fulfill the request.", noCapacity},
	{"kubernetes/k8s.io 9834", "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", noCapacity},
	{"GoogleCloudPlatform/ai-on-gke 849", "Code: QUOTA_EXCEEDED\nMessage: Quota 'N2_CPUS' exceeded.", quota},
	{"docker-archive-public/docker.machine 4385", "googleapi: Error 503: Code: '564B8D8AE454A.ACDA008.C70B5CEF', backendError", other},

	// DigitalOcean and Linode, which have no codes
	{"pry0cc/axiom 422", "POST https://api.digitalocean.com/v2/droplets: 422 creating this/these droplet(s) will exceed your droplet limit", quota},
	{"pry0cc/axiom 294", "POST https://api.digitalocean.com/v2/droplets: 422 Size is not available in this region.", noCapacity},
	{"renproject/darknode-cli 5", "POST https://api.digitalocean.com/v2/droplets: 422 Region is not available", noCapacity},
	{"docker-archive-public/docker.machine 288", "POST https://api.digitalocean.com/v2/droplets: 422 You specified an invalid size for Droplet creation.", other},
	{"pulumi/templates 184", "[400] Account Limit reached. Please open a support ticket.", quota},
	{"displague/vagrant-linode 24", "No open slots for this plan!", noCapacity},

	// OpenStack
	{"Nova's TooManyInstances", `{"forbidden": {"message": "Quota exceeded for cores: Requested 8, but already used 120 of 120 cores", "code": 403}}`, quota},
	{"docker-archive-public/docker.machine 1261", "No valid host was found.", noCapacity},
	// The driver keeps the cause to itself.
	{"rancher/machine drivers/openstack/client.go", "Instance creation failed. Instance is in ERROR state", other},

	// Harvester, whose words for a quota were once those of a shortage
	{"harvester/harvester pkg/util/resourcequota/error.go", "memory insufficient resources due to resource quota", quota},
	{"harvester/harvester pkg/util/resourcequota/error.go, earlier", "cpu insufficient resources", quota},
	{"harvester/harvester 2252", `admission webhook "virtualmachine-validator.kubevirt.io" denied the request: Running and RunStrategy are mutually exclusive`, other},
	// This is all that shows of a VM that fits on no host, or that does not start.
	{"harvester/docker-machine-driver-harvester harvester/create.go", "too many retries waiting for machine to be Running.", other},

	// vSphere, and Oracle's cloud
	{"rancher/rancher 25425", "Insufficient resources to satisfy vSphere HA failover level on cluster", noCapacity},
	{"Terraform-VMWare-Modules/terraform-vsphere-vm 130", "Insufficient disk space on datastore 'PACKER'.", noCapacity},
	{"rafaelzimmermann/remote-docker 6", "Out of host capacity.", noCapacity},

	{"made up", "Insufficient permissions", other},
	{"made up", "Quota exceeded for quota metric 'Queries', rateLimitExceeded", other},
}

const (
	noCapacity = nodegroup.ReasonNoCapacity
	quota      = nodegroup.ReasonQuota
	other      = nodegroup.ReasonOther
)

func TestShortagesOfTheNodeDrivers(t *testing.T) {
	withPool(t, 1, func(r *rig) {
		for _, test := range driverErrors {
			text := "Error creating machine: Error in driver during machine creation: " + test.text
			// Rancher's condition has the Machine's name, which may be anything.
			const name = "quota-extra-capacity-x7k2p"
			inCondition := "failed creating server [fleet-default/" + name + "] of kind (Machine) for machine " + name + " in infrastructure provider: CreateError: " + text
			for _, status := range []sim.Object{
				{"phase": "Failed", "failureReason": "CreateError", "failureMessage": text},
				{"phase": "Provisioning", "conditions": []sim.Object{{"type": "InfrastructureReady", "status": "False", "reason": "CreateError", "message": inCondition}}},
			} {
				r.server.EditMachine(r.machine("work-1").ID, func(m sim.Object) { m["spec"], m["status"] = sim.Object{}, status })
				r.restart()
				nodes := r.nodes()
				require.Len(r, nodes, 1)
				assert.Equal(r, nodegroup.StateFailed, nodes[0].State)
				assert.Equal(r, test.want, nodes[0].Failure.Reason, "%s: %s", test.source, test.text)
			}
		}
	})
}
