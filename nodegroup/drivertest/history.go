package drivertest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// history is what has happened in a round of the model.
type history struct {
	began time.Time

	mu     sync.Mutex
	events []event
}

type event struct {
	at time.Time
	// fact is the same in every run of a seed. The detail may have random IDs in it.
	fact, detail string
}

func (h *history) add(format string, args ...any) { h.addWith("", format, args...) }

func (h *history) addWith(detail, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, event{time.Now(), fmt.Sprintf(format, args...), detail})
}

func (h *history) clear() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = nil
}

// lines returns the events among these requests, as they left.
func (h *history) lines(requests []sim.Request, details bool) []string {
	h.mu.Lock()
	events := slices.Clone(h.events)
	h.mu.Unlock()
	for _, r := range requests {
		fact := fmt.Sprintf("    %s %s -> %d %s", r.Method, r.Path, r.Status, r.Effect)
		if r.Late > 0 {
			fact += fmt.Sprintf(", applied %s later", r.Late)
		}
		events = append(events, event{r.Time, fact, fmt.Sprintf("%.100s", strings.TrimSpace(r.Body))})
	}
	lines := make([]string, len(events))
	for i, e := range events {
		if lines[i] = fmt.Sprintf("%16.9f %s", e.at.Sub(h.began).Seconds(), e.fact); details {
			lines[i] += " " + e.detail
		}
	}
	slices.Sort(lines)
	return lines
}
