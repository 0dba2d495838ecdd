package sim

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// Object is a JSON object. Faces write their replies with it, from recordings and
// specs, so that they cannot share a mistake with the structs that drivers decode.
type Object = map[string]any

// WriteJSON sends a JSON reply.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The wire's recorder does not fail.
}

// QueryInt returns a query parameter, or fallback if it is absent or no number.
func QueryInt(r *http.Request, name string, fallback int) int {
	if n, err := strconv.Atoi(r.URL.Query().Get(name)); err == nil {
		return n
	}
	return fallback
}

// Page returns up to size items from offset on.
func Page[T any](items []T, offset, size int) []T {
	offset = min(max(offset, 0), len(items))
	return items[offset:min(offset+max(size, 0), len(items))]
}
