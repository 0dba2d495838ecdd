package rancher

import (
	"regexp"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// shortages tell stock and quota from other failures. A node driver's error is free text
// around its cloud's reply. The first match counts, so the clouds' codes come before words:
// Amazon's reply for a quota speaks of capacity, and Google's for a rate limit of a quota.
var shortages = []struct {
	pattern *regexp.Regexp
	reason  nodegroup.Reason
}{
	{regexp.MustCompile(`\b(RequestLimitExceeded|\w*[rR]ateLimitExceeded)\b`), nodegroup.ReasonOther},
	{regexp.MustCompile(`\b(\w+(Limit|Count)Exceeded|QUOTA_EXCEEDED|[qQ]uotaExceeded|resource_limit_exceeded)\b`), nodegroup.ReasonQuota},
	{regexp.MustCompile(`\b(Insufficient\w*Capacity\w*|InsufficientFreeAddressesInSubnet|UnfulfillableCapacity|ReservationCapacityExceeded|` +
		`SkuNotAvailable|\w*AllocationFailed|Overconstrained\w*AllocationRequest|ZONE_RESOURCE_POOL_EXHAUSTED\w*|resource_unavailable)\b`), nodegroup.ReasonNoCapacity},

	// The text has the names of the cluster and the pool too, so a word counts only between spaces.
	{regexp.MustCompile(`(?i)(^|[\s"])quota([\s.:]|$)|droplet limit|account limit reached|(cpu|memory|storage) insufficient resources`), nodegroup.ReasonQuota},
	{regexp.MustCompile(`(?i)insufficient (resources|capacity|disk space)|not have (sufficient|enough) .{0,30}(capacity|resources)|` +
		`(size|region) is not available|no valid host was found|no open slots|out of (host capacity|stock)`), nodegroup.ReasonNoCapacity},
}

func reasonOf(message string) nodegroup.Reason {
	for _, shortage := range shortages {
		if shortage.pattern.MatchString(message) {
			return shortage.reason
		}
	}
	return nodegroup.ReasonOther
}
