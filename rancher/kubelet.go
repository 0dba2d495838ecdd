package rancher

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// distributionConfig is what the driver reads of the config file of RKE2 or K3s.
type distributionConfig struct {
	KubeletArgs            arguments `json:"kubelet-arg"`
	CloudProvider          string    `json:"cloud-provider-name"`
	DisableCloudController toggle    `json:"disable-cloud-controller"`
}

// selectorConfig is an entry of machineSelectorConfig. With no selector it is for every Machine.
type selectorConfig struct {
	Selector *metav1.LabelSelector `json:"machineLabelSelector"`
	Config   distributionConfig    `json:"config"`
}

// arguments is a list of strings, or one. It is nil only if its key is missing.
type arguments []string

// UnmarshalJSON never fails: Rancher drops a value of any other type.
func (a *arguments) UnmarshalJSON(data []byte) error {
	var one string
	var list []string
	if json.Unmarshal(data, &list) != nil && json.Unmarshal(data, &one) == nil {
		list = []string{one}
	}
	*a = append(arguments{}, list...)
	return nil
}

// toggle is a boolean that may be quoted.
type toggle bool

func (t *toggle) UnmarshalJSON(data []byte) error {
	*t = toggle(strings.EqualFold(strings.Trim(string(data), `"`), "true"))
	return nil
}

// kubeletArgs returns those of the pool's nodes. Rancher does not merge the lists: the last
// config that is for the Machine and has the key wins.
func (p *pool) kubeletArgs() (arguments, error) {
	config := &p.cluster.Spec.RKEConfig
	args, machineLabels := config.Global.KubeletArgs, p.machineLabels()
	for i, entry := range config.Selected {
		selector, err := metav1.LabelSelectorAsSelector(entry.Selector)
		if err != nil {
			return args, fmt.Errorf("machineSelectorConfig[%d]: %w", i, err)
		}
		if entry.Config.KubeletArgs != nil && (entry.Selector == nil || selector.Matches(machineLabels)) {
			args = entry.Config.KubeletArgs
		}
	}
	return args, nil
}

// machineLabels returns the labels that Rancher gives each of the pool's Machines.
func (p *pool) machineLabels() k8slabels.Set {
	all := k8slabels.Set{
		clusterNameKey: p.config.ClusterName, "rke.cattle.io/cluster-name": p.config.ClusterName, poolLabel: p.spec.Name,
		"cluster.x-k8s.io/deployment-name": p.api.deploymentName(p.spec.Name), "cattle.io/os": p.spec.os(),
	}
	for label, has := range map[string]bool{
		"rke.cattle.io/worker-role": p.spec.WorkerRole, "rke.cattle.io/etcd-role": p.spec.EtcdRole,
		"rke.cattle.io/control-plane-role": p.spec.ControlPlaneRole, "cluster.x-k8s.io/control-plane": p.spec.ControlPlaneRole,
	} {
		if has {
			all[label] = "true"
		}
	}
	maps.Copy(all, p.spec.Labels)
	return all
}

// kubeletFlags is what a kubelet's arguments say of its Node.
type kubeletFlags struct {
	kubelet.Config
	// These are 0 if they are not set.
	maxPods, podsPerCore int64
	labels               map[string]string
	taints               []nodegroup.Taint
}

// flagValues holds each flag's values, in order.
type flagValues map[string][]string

// last returns the value of a flag that takes one.
func (f flagValues) last(name string) string {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// pairs returns the items of a flag that takes a list, where repeating it adds to the list.
func (f flagValues) pairs(name, separator string) map[string]string {
	pairs := map[string]string{}
	for item := range items(strings.Join(f[name], ",")) {
		key, value, _ := strings.Cut(item, separator)
		pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return pairs
}

// splitFlags reads arguments as RKE2 and K3s do, over their own defaults. The hyphens in front
// are optional. A name that ends in + or - adds to the default, and any other replaces it.
func splitFlags(args arguments) flagValues {
	defaults, flags := flagValues{"eviction-hard": {"nodefs.available<5%"}}, flagValues{}
	for _, arg := range args {
		written, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(arg), "--"), "=")
		name := strings.TrimRight(written, "+-")
		if name != written {
			flags[name] = append(flags[name], defaults[name]...)
		}
		if delete(defaults, name); strings.HasSuffix(written, "-") {
			flags[name] = slices.Insert(flags[name], 0, value)
		} else {
			flags[name] = append(flags[name], value)
		}
	}
	maps.Copy(flags, defaults)
	return flags
}

// flagReader reads flags, and gathers what is wrong with them.
type flagReader struct {
	flagValues
	faults []error
}

func parseKubeletArgs(args arguments) (kubeletFlags, error) {
	r := flagReader{flagValues: splitFlags(args)}
	flags := kubeletFlags{
		maxPods: r.amount("max-pods", r.last("max-pods"), 0), podsPerCore: r.amount("pods-per-core", r.last("pods-per-core"), 0),
		labels: r.pairs("node-labels", "="),
	}
	for _, name := range []string{"kube-reserved", "system-reserved"} {
		reserved := r.pairs(name, "=")
		flags.Reserved.MilliCPU += r.amount(name, reserved["cpu"], resource.Milli)
		flags.Reserved.Memory += r.amount(name, reserved["memory"], 0)
		flags.Reserved.Disk += r.amount(name, reserved["ephemeral-storage"], 0)
	}
	if cpus := r.countCPUs("reserved-cpus"); cpus > 0 {
		flags.Reserved.MilliCPU = cpus * 1000
	}
	thresholds := r.pairs("eviction-hard", "<")
	flags.MemoryEviction, flags.DiskEviction = r.threshold(thresholds["memory.available"]), r.threshold(thresholds["nodefs.available"])
	for item := range items(strings.Join(r.flagValues["register-with-taints"], ",")) {
		if taint, ok := parseTaint(item); ok {
			flags.taints = append(flags.taints, taint)
		} else {
			r.fault("register-with-taints", item, "KEY=VALUE:EFFECT")
		}
	}
	delete(flags.labels, "")
	return flags, errors.Join(r.faults...)
}

func (r *flagReader) fault(name, text, need string) {
	r.faults = append(r.faults, fmt.Errorf("kubelet-arg %s has %.40q: need %s", name, text, need))
}

func (r *flagReader) amount(name, text string, scale resource.Scale) int64 {
	amount, ok := parseQuantity(text, scale)
	if !ok && text != "" {
		r.fault(name, text, "a quantity such as 110, 500m or 2Gi")
	}
	return amount
}

func (r *flagReader) threshold(text string) kubelet.Threshold {
	number, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		return kubelet.Threshold{Bytes: r.amount("eviction-hard", text, 0)}
	}
	percent, err := strconv.ParseFloat(number, 64)
	if valid := err == nil && percent >= 0 && percent <= 100; !valid {
		r.fault("eviction-hard", text, "a share from 0% to 100%")
		return kubelet.Threshold{}
	}
	if text == "100%" {
		// The kubelet takes this to mean no threshold.
		return kubelet.Threshold{}
	}
	return kubelet.Threshold{Percent: percent}
}

// countCPUs returns the size of a list of CPUs, such as 0-1,4.
func (r *flagReader) countCPUs(name string) (n int64) {
	for item := range items(r.last(name)) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		if first, last := countOf(from), countOf(to); last.known && first.atMost(last.n) {
			n += int64(last.n - first.n + 1)
		} else {
			r.fault(name, item, "CPUs such as 0-1,4")
		}
	}
	return n
}
