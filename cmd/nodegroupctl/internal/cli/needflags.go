package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
)

// registerNeed adds the flags that say what acquire is to buy.
func registerNeed(cmd *cobra.Command, need *capacity.Need) {
	flags := cmd.Flags()
	flags.StringVar(&need.Key, "key", "", "`NAME` by which a rerun finds this purchase")
	flags.Func("cpu", "least `CPUS` of a node", quantity(&need.MilliCPU, resource.Milli, 1, "4 or 500m"))
	flags.Func("memory", "least memory of a node, a `SIZE` such as 16Gi", quantity(&need.Memory, 0, 1<<20, "16Gi"))
	flags.Func("gpus", "least `N` GPUs of a node", quantity(&need.GPUs, 0, 1, "8"))
	flags.StringVar(&need.GPUModel, "gpu-model", "", "`WORDS` of the GPU's model, such as H100")
	flags.Func("gpu-memory", "least memory of a GPU, a `SIZE` such as 80Gi", quantity(&need.GPUMemory, 0, 1<<20, "80Gi"))
	flags.StringVar(&need.Arch, "arch", "", "`ARCH` of a node, such as arm64")
	flags.BoolVar(&need.Spot, "spot", false, "allow machines that the cloud may take away")
	flags.Func("max-price", "highest hourly `PRICE` of a node, as 2.5EUR", price(&need.MaxPrice))
	flags.StringArrayVar(&need.Groups, "group", nil, "buy only from this `GROUP` (repeatable)")
	flags.BoolVar(&need.OneGroup, "one-group", false, "get all the nodes from one group")
	flags.BoolVar(&need.AllOrNothing, "all-or-nothing", false, "take the key's nodes back unless all can be had")
}

// quantity reads an amount as Kubernetes writes it. A size below least has lost its unit.
func quantity(into *int64, scale resource.Scale, least int64, example string) func(string) error {
	return func(text string) error {
		amount, err := resource.ParseQuantity(text)
		// A far larger one would overflow.
		if err != nil || amount.AsApproximateFloat64() > 1e15 || amount.Sign() < 0 || !amount.IsZero() && amount.ScaledValue(scale) < least {
			return fmt.Errorf("write it like %s", example)
		}
		*into = amount.ScaledValue(scale)
		return nil
	}
}

var priceFormat = regexp.MustCompile(`^([0-9.]+) ?([A-Za-z]{3})$`)

func price(into *nodegroup.Price) func(string) error {
	return func(text string) error {
		if parts := priceFormat.FindStringSubmatch(text); parts != nil {
			if amount, err := strconv.ParseFloat(parts[1], 64); err == nil && amount > 0 {
				*into = nodegroup.Price{PerHour: amount, Currency: strings.ToUpper(parts[2])}
				return nil
			}
		}
		return errors.New("write an amount above 0 and a currency, like 2.5EUR")
	}
}
