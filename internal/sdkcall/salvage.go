package sdkcall

import (
	"encoding/json"
	"reflect"
	"strings"
)

const (
	// salvageDepth reaches the fields of a list's items, and of a list inside each of those.
	// Every level reads its part again, and generated types can nest without end.
	salvageDepth = 6
	// salvageSteps allows for an odd field in each of several thousand machines.
	salvageSteps = 150_000
)

// salvage decodes as much as it can, and leaves the rest zero. encoding/json gives up at
// the first time, address or enum that it cannot read.
func salvage[T any](data []byte) (result T) {
	var s salvager
	if s.decode(data, reflect.ValueOf(&result).Elem(), salvageDepth); s.steps > salvageSteps {
		// Half of a list would hide machines.
		return *new(T)
	}
	return result
}

type salvager struct{ steps int }

func (s *salvager) decode(data json.RawMessage, into reflect.Value, depth int) {
	if s.steps++; s.steps > salvageSteps || json.Unmarshal(data, into.Addr().Interface()) == nil {
		return
	}
	if into.SetZero(); depth == 0 {
		return
	}
	if into.Kind() == reflect.Pointer && into.Type().Elem().Kind() == reflect.Struct {
		// That it is there can matter, as a pool's manager does.
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	var items []json.RawMessage
	var members map[string]json.RawMessage
	switch kind := into.Kind(); {
	case kind == reflect.Slice && json.Unmarshal(data, &items) == nil:
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			s.decode(item, into.Index(i), depth-1)
		}
	case kind == reflect.Map && into.Type().Key().Kind() == reflect.String && json.Unmarshal(data, &members) == nil:
		into.Set(reflect.MakeMap(into.Type()))
		for key, member := range members {
			value := reflect.New(into.Type().Elem()).Elem()
			s.decode(member, value, depth-1)
			into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), value)
		}
	case kind == reflect.Struct && json.Unmarshal(data, &members) == nil:
		for declared, value := range into.Fields() {
			name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
			if member, sent := members[name]; sent && declared.IsExported() {
				s.decode(member, value, depth-1)
			}
		}
	}
}
