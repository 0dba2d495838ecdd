package transport

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxRetryAfter keeps one absurd reply from pausing an account for good.
const maxRetryAfter = time.Hour

// retryAfter returns the longer of the waits that a reply's header and its
// decoded error ask for.
func retryAfter(header http.Header, decoded error) time.Duration {
	// A date is measured on the server's clock, since ours may differ.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	wait := parseRetryAfter(header.Get("Retry-After"), now)

	var delayer interface{ RetryDelay() time.Duration }
	if errors.As(decoded, &delayer) {
		wait = max(wait, min(delayer.RetryDelay(), maxRetryAfter))
	}
	return wait
}

// parseRetryAfter reads seconds, which may be fractional, or an HTTP date.
// Anything else, and anything in the past, is 0.
func parseRetryAfter(value string, now time.Time) time.Duration {
	value = strings.TrimSpace(value)
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	// ParseFloat would also take signs, "NaN" and "Inf".
	if strings.Trim(value, "0123456789.") != "" {
		return 0
	}
	seconds, err := strconv.ParseFloat(value, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0
	}
	return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
}
