package huaweicloud

import (
	"regexp"
	"strings"
	"testing"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/region"
	asregion "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/region"
	cceregion "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/region"
	ecsregion "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/region"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHostsAreThoseOfTheSDKsTables(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for service, lookUp := range map[string]func(string) (*region.Region, error){"cce": cceregion.SafeValueOf, "as": asregion.SafeValueOf, "ecs": ecsregion.SafeValueOf} {
		// The SDK lists its regions only in this error.
		_, err := lookUp("none")
		require.Error(t, err)
		ids := regexp.MustCompile(regionPattern).FindAllString(err.Error(), -1)
		require.Greater(t, len(ids), 30)
		for _, id := range ids {
			t.Setenv(endpointVariable(service, id), "")
			listed, err := lookUp(id)
			require.NoError(t, err)
			want := listed.Endpoints[0]
			if id == "eu-west-101" {
				// The tables of AS and ECS are wrong here: see the region's own catalogue in
				// huaweicloud/packer-plugin-huaweicloud issue 110.
				want = strings.Replace(want, ".com", ".eu", 1)
			}
			assert.Equal(t, want, "https://"+defaultEndpoint(service, id))
		}
	}
}
