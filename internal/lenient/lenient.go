// Package lenient decodes the parts of a cloud's reply that must not fail a listing.
package lenient

import (
	"encoding/json"
	"errors"
	"time"
)

// Unmarshal decodes one item of a list. A field of the wrong type keeps the value
// that it had, so preset any number that must not default to 0.
func Unmarshal[T any](data []byte, item *T) error {
	err := json.Unmarshal(data, item)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return nil
	}
	return err
}

// Time parses an RFC 3339 time. Anything else is the zero time.
func Time(text string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, text)
	return parsed
}
