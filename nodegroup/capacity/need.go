// Package capacity gets machines from whichever groups are cheapest and have them, on one
// cloud or on several.
//
//	got, err := capacity.Acquire(ctx, client, capacity.Need{Key: "job-7", Nodes: 4, GPUs: 8, GPUMemory: 80 << 30, AllOrNothing: true})
//
// [Rank] tells where [Acquire] would buy, and why not elsewhere. [Preview] also tells what it
// would keep and take back.
package capacity

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// maxNodes is the most that a group's named orders can have.
const maxNodes = 1000

// Need says what machines are wanted. A field that is zero asks for nothing.
type Need struct {
	// Key names the need, and becomes the [nodegroup.Node.Order] of its nodes. With a
	// [nodegroup.Journal], a later call with the same key counts the nodes that are there,
	// and buys only the rest. By default it is random.
	Key   string
	Nodes int

	// MilliCPU, Memory and GPUs are the least that each node has, as it is sold. Groups with
	// GPUs are used only if the need asks for something of a GPU, or names them.
	MilliCPU, Memory, GPUs int64
	// GPUModel has words of the model's name, such as "A100" or "h100 sxm".
	GPUModel string
	// GPUMemory is the least that each GPU has, in bytes.
	GPUMemory int64
	// Arch is spelt as in Kubernetes, such as "amd64".
	Arch string
	// Spot allows machines that the cloud may take away.
	Spot bool
	// MaxPrice is the most for one node. With it, nothing is bought whose price is unknown, or
	// in another currency; see [nodegroup.WithCurrency].
	MaxPrice nodegroup.Price

	// Groups holds the IDs or names of the only groups to buy from.
	Groups []string
	// OneGroup has all the nodes come from one group. Those of a group that runs out are given up
	// for the next. Without AllOrNothing, a later call stays in a group where some already run.
	OneGroup bool
	// AllOrNothing takes the nodes back if not all of them can be had.
	AllOrNothing bool
}

func (n *Need) check() error {
	priced := n.MaxPrice != nodegroup.Price{}
	switch {
	case n.Nodes < 1 || n.Nodes > maxNodes:
		return failure(nodegroup.ErrInvalid, "a need is for 1 to %d nodes", maxNodes)
	case min(n.MilliCPU, n.Memory, n.GPUs, n.GPUMemory) < 0:
		return failure(nodegroup.ErrInvalid, "a need has an amount below 0")
	case n.Memory > 0 && n.Memory < 1<<20, n.GPUMemory > 0 && n.GPUMemory < 1<<20:
		return failure(nodegroup.ErrInvalid, "memory is in bytes: write 80 << 30 for 80 GiB")
	case priced && (math.IsNaN(n.MaxPrice.PerHour) || n.MaxPrice.PerHour <= 0 || n.MaxPrice.Currency == ""):
		return failure(nodegroup.ErrInvalid, "the highest price needs an amount above 0 and a currency")
	}
	return nil
}

func failure(kind error, format string, args ...any) *nodegroup.Error {
	err := nodegroup.Errorf(kind, format, args...)
	err.Op = "acquire"
	return err
}

// Reason is the first thing that speaks against a group. It suits a Kubernetes condition.
type Reason string

// The reasons, in the order in which they are checked.
const (
	ReasonUnreadable Reason = "Unreadable"
	ReasonNoTemplate Reason = "NoTemplate"
	ReasonGPUs       Reason = "GPUs"
	ReasonGPUModel   Reason = "GPUModel"
	ReasonGPUMemory  Reason = "GPUMemory"
	ReasonCPU        Reason = "CPU"
	ReasonMemory     Reason = "Memory"
	ReasonArch       Reason = "Arch"
	ReasonSpot       Reason = "Spot"
	ReasonPrice      Reason = "Price"
	ReasonCannotGrow Reason = "CannotGrow"
	ReasonNoRoom     Reason = "NoRoom"
)

var reasons = []Reason{
	ReasonUnreadable, ReasonNoTemplate, ReasonGPUs, ReasonGPUModel, ReasonGPUMemory, ReasonCPU, ReasonMemory, ReasonArch,
	ReasonSpot, ReasonPrice, ReasonCannotGrow, ReasonNoRoom,
}

// misfit returns why a node of this template would not do, or nothing.
func (n *Need) misfit(t *nodegroup.Template) (Reason, string) {
	gpus := n.GPUs
	if n.GPUModel != "" || n.GPUMemory > 0 {
		gpus = max(gpus, 1)
	}
	switch has := &t.Capacity; {
	case has.GPUs < gpus:
		return ReasonGPUs, fmt.Sprintf("it has %d GPUs, not %d", has.GPUs, gpus)
	case has.GPUs > 0 && gpus == 0 && len(n.Groups) == 0:
		return ReasonGPUs, "it has GPUs, which were not asked for"
	case n.GPUModel != "" && !hasWords(t.GPUType, n.GPUModel):
		return ReasonGPUModel, fmt.Sprintf("its GPU is %q, not %q", t.GPUType, n.GPUModel)
	case n.GPUMemory > 0 && t.GPUMemory == 0:
		return ReasonGPUMemory, "the memory of its GPU is not known"
	case t.GPUMemory < n.GPUMemory:
		return ReasonGPUMemory, fmt.Sprintf("its GPU has %.4g GiB, not %.4g", gibibytes(t.GPUMemory), gibibytes(n.GPUMemory))
	case has.MilliCPU < n.MilliCPU:
		return ReasonCPU, fmt.Sprintf("it has %g CPUs, not %g", float64(has.MilliCPU)/1000, float64(n.MilliCPU)/1000)
	case has.Memory < n.Memory:
		return ReasonMemory, fmt.Sprintf("it has %.4g GiB of memory, not %.4g", gibibytes(has.Memory), gibibytes(n.Memory))
	case n.Arch != "" && !strings.EqualFold(t.Arch, n.Arch):
		return ReasonArch, fmt.Sprintf("it is %s, not %s", t.Arch, n.Arch)
	}
	return "", ""
}

// refuses returns why nothing may be bought in this way, or nothing.
func (n *Need) refuses(quote *nodegroup.Quote) (Reason, string) {
	switch price, limit := quote.Price, n.MaxPrice; {
	case quote.Spot && !n.Spot:
		return ReasonSpot, "its machines are spot"
	case limit.PerHour == 0:
	case price.PerHour == 0:
		return ReasonPrice, "its price is not known"
	case !strings.EqualFold(price.Currency, limit.Currency):
		return ReasonPrice, fmt.Sprintf("its price is in %s, and there is no rate to %s", price.Currency, limit.Currency)
	case price.PerHour > limit.PerHour:
		return ReasonPrice, fmt.Sprintf("it costs %.6g %s an hour, which is over %.6g", price.PerHour, price.Currency, limit.PerHour)
	}
	return "", ""
}

func gibibytes(bytes int64) float64 { return float64(bytes) / (1 << 30) }

// hasWords goes by whole words, since an L4 is no L40.
func hasWords(name, wanted string) bool {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	has := words(name)
	return !slices.ContainsFunc(words(wanted), func(word string) bool { return !slices.Contains(has, word) })
}
