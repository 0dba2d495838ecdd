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
	// field may be added, but a change of meaning needs a new version.
	markFormat = "nodegroupkit/v1"
)

// mark is what lets any process tell how far a deletion has come.
type mark struct {
	// quantity is the pool's once the deletion is paid for.
	quantity int
	// until is when the write of that quantity can no longer arrive.
	until time.Time
}

// newValue returns the mark as text that no other attempt shares.
func (m mark) newValue() string {
	return fmt.Sprintf("%s quantity=%d until=%s id=%s", markFormat, m.quantity, m.until.UTC().Format(time.RFC3339), strings.ToLower(rand.Text()[:8]))
}

// parseMark reads one of our marks. Any other value is someone else's.
func parseMark(value string) (_ mark, ours bool) {
	fields, ours := strings.CutPrefix(value, markFormat+" ")
	var quantity count
	var until time.Time
	for field := range strings.FieldsSeq(fields) {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "quantity":
			quantity = countOf(value)
		case "until":
			until = lenient.Time(value)
		}
	}
	return mark{quantity.n, until}, ours && quantity.known && !until.IsZero()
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
