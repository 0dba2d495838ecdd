// Package pace says how often a group is read while a caller waits for its order.
package pace

import "time"

// Glance is how often such a caller looks at the snapshot, which costs no request.
const Glance = 100 * time.Millisecond

// Due reports whether a group that was last read at that time should be read again. A shortage
// mostly shows within a minute of the order. After that the client's own pace takes over.
func Due(observed, ordered time.Time) bool {
	every := 400*time.Millisecond + max(0, time.Since(ordered)-time.Minute)/10
	return time.Since(observed) >= every && time.Since(ordered) >= Glance
}
