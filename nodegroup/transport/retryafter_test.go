package transport

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

var retryAfters = map[string]time.Duration{
	"60": time.Minute, " 2 ": 2 * time.Second, "56.818": 56818 * time.Millisecond,
	"": 0, "0": 0, "-5": 0, "NaN": 0, "Inf": 0, "1e3": 0, "1.2.3": 0, "soon": 0,
	"9223372036854775807":            time.Hour,
	strings.Repeat("9", 400):         time.Hour,
	"Mon, 02 Mar 2026 12:00:30 GMT":  30 * time.Second,
	"Monday, 02-Mar-26 12:00:30 GMT": 30 * time.Second,
	"Mon Mar  2 12:00:30 2026":       30 * time.Second,
	"Mon, 02 Mar 2026 11:00:00 GMT":  0,
	"Fri, 31 Dec 9999 23:59:59 GMT":  time.Hour,
}

func TestParseRetryAfter(t *testing.T) {
	for value, want := range retryAfters {
		assert.Equal(t, want, parseRetryAfter(value, noon), value)
	}
}

func TestRetryAfterDateIsMeasuredOnTheServersClock(t *testing.T) {
	header := http.Header{"Date": {noon.Format(http.TimeFormat)}, "Retry-After": {noon.Add(time.Minute).Format(http.TimeFormat)}}
	assert.Equal(t, time.Minute, retryAfter(header, nil))
}

func FuzzParseRetryAfter(f *testing.F) {
	for value := range retryAfters {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		wait := parseRetryAfter(value, noon)
		assert.True(t, 0 <= wait && wait <= maxRetryAfter, "%q gave %v", value, wait)
		if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
			assert.Equal(t, min(time.Duration(seconds)*time.Second, maxRetryAfter), wait)
		}
	})
}
