package rancher

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
)

const (
	// markKey makes a Machine the first to go when its pool's quantity drops,
	// whatever the value. Alone it deletes nothing, and it never expires.
	markKey  = "cluster.x-k8s.io/delete-machine"
	markPath = "/metadata/annotations/cluster.x-k8s.io~1delete-machine"
	// markFormat begins the values that we write. They outlive any release, so a
	// field may be added, but a change of meaning needs a new version. A release that
	// does not know a version takes its marks for another tool's, and leaves them alone.
	markFormat = "nodegroupkit/v2"
	// markFormatV1 has no reason.
	markFormatV1 = "nodegroupkit/v1"
)

// reason is why a Machine was marked.
type reason string

const (
	// reasonNamed is a caller's wish that this very Machine should go.
	reasonNamed reason = "named"
	// reasonUnbooted is a lower target, which may cost only Machines that never booted.
	reasonUnbooted reason = "unbooted"
)

// mark is what lets any process tell how far a deletion has come.
type mark struct {
	reason reason
	// quantity is the pool's once the deletion is paid for.
	quantity int
	// until is when the write of that quantity can no longer arrive.
	until time.Time
}

// allowsDeleting reports whether the mark's reason still holds. If the reason is not
// known, it may be that the Machine had not booted.
func (k mark) allowsDeleting(m *machine) bool { return k.reason == reasonNamed || m.unbooted() }

// newValue returns the mark as text that no other attempt shares.
func (k mark) newValue() string {
	return fmt.Sprintf("%s reason=%s quantity=%d until=%s id=%s",
		markFormat, k.reason, k.quantity, k.until.UTC().Format(time.RFC3339), strings.ToLower(rand.Text()[:8]))
}

// parseMark reads one of our marks. Any other value is someone else's.
func parseMark(value string) (parsed mark, ours bool) {
	format, fields, _ := strings.Cut(value, " ")
	var quantity count
	for field := range strings.FieldsSeq(fields) {
		switch key, value, _ := strings.Cut(field, "="); {
		case key == "reason" && format == markFormat:
			parsed.reason = reason(value)
		case key == "quantity":
			quantity = countOf(value)
		case key == "until":
			parsed.until = lenient.Time(value)
		}
	}
	parsed.quantity = quantity.n
	return parsed, (format == markFormat || format == markFormatV1) && quantity.known && !parsed.until.IsZero()
}

// mark marks a Machine if it is still exactly as it was read.
func (a *api) mark(ctx context.Context, m *machine, value string) error {
	change := set(markPath, value)
	if len(m.Metadata.Annotations) == 0 {
		change = set("/metadata/annotations", map[string]string{markKey: value})
	}
	return a.patchMachine(ctx, "mark machine", m, expect("/metadata/resourceVersion", m.Metadata.ResourceVersion), change)
}

// unmark removes the mark of that value, and no other. If it had replaced one when
// the Machine was as read, that comes back: its writer may still depend on it.
func (a *api) unmark(ctx context.Context, m *machine, value string) error {
	change := unset(markPath)
	if earlier, marked := m.Metadata.Annotations[markKey]; marked && earlier != value {
		change = set(markPath, earlier)
	}
	if err := a.patchMachine(ctx, "unmark machine", m, expect(markPath, value), change); !overtaken(err) {
		return err
	}
	return nil
}
