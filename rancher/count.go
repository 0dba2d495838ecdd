package rancher

import (
	"strconv"
	"strings"
)

// count is a whole number that is not negative, or is unknown. It may be quoted,
// as the numbers in machine configs are.
type count struct {
	n     int
	known bool
}

func countOf(text string) count {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return count{}
	}
	return count{int(n), true}
}

func (c count) atMost(n int) bool { return c.known && c.n <= n }

// UnmarshalJSON never fails, so that one odd pool does not hide the others.
func (c *count) UnmarshalJSON(data []byte) error {
	*c = countOf(strings.Trim(string(data), `"`))
	return nil
}
