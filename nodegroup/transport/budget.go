package transport

import "sync"

const (
	budgetRetries = 100
	// With a fifth of requests failing, each answer has to pay for a quarter of
	// a retry. Twice that keeps the budget full.
	retriesPerAnswer = 0.5
)

// retryBudget stops retries from multiplying the load on a cloud that is down.
type retryBudget struct {
	mu    sync.Mutex
	spent float64
}

func (b *retryBudget) spend() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spent+1 > budgetRetries {
		return false
	}
	b.spent++
	return true
}

func (b *retryBudget) refill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(b.spent-retriesPerAnswer, 0)
}
