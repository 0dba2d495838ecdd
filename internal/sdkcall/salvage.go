package sdkcall

import (
	"encoding/json"
	"reflect"
	"strings"
)

// salvageDepth reaches the fields of a list's items, and of a list inside each of those.
// Every level reads its part again, and generated types can nest without end.
const salvageDepth = 6

// salvage decodes as much as it can into a zero value, and leaves the rest zero.
// encoding/json gives up at the first time, address or enum that it cannot read.
func salvage(data json.RawMessage, into reflect.Value, depth int) {
	if json.Unmarshal(data, into.Addr().Interface()) == nil {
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
			salvage(item, into.Index(i), depth-1)
		}
	case kind == reflect.Map && into.Type().Key().Kind() == reflect.String && json.Unmarshal(data, &members) == nil:
		into.Set(reflect.MakeMap(into.Type()))
		for key, member := range members {
			value := reflect.New(into.Type().Elem()).Elem()
			salvage(member, value, depth-1)
			into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), value)
		}
	case kind == reflect.Struct && json.Unmarshal(data, &members) == nil:
		for declared, value := range into.Fields() {
			name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
			if member, sent := members[name]; sent && declared.IsExported() {
				salvage(member, value, depth-1)
			}
		}
	}
}
