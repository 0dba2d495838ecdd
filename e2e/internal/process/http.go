package process

import (
	"fmt"
	"io"
	"net/http"
	"testing"
)

// Get returns the body of a URL, or an error unless the status is 200.
func Get(t testing.TB, url string) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close() //nolint:errcheck // It is only read.
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s: %s", url, reply.Status, body)
	}
	return string(body), err
}

// Answers returns a check for [Process.Await] that passes when a URL answers 200.
func Answers(t testing.TB, url string) func() error {
	return func() error {
		_, err := Get(t, url)
		return err
	}
}
