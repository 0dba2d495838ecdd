package huaweicloud

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/utils"
)

// longestList is far above any page. It bounds the work that a broken reply can cause.
const longestList = 10_000

// decodeLeniently reads a reply that the SDK could not. The SDK fails a whole list over
// one field whose type differs from its model, as happens between regions and sister
// clouds. It also cannot tell a missing list from null, which Huawei sends for an empty one.
func decodeLeniently[Reply any](body []byte) *Reply {
	var document any
	var reply Reply
	if utils.Unmarshal(body, &document) != nil || !decodes(fit(document, reflect.TypeOf(reply)), &reply) {
		return new(Reply)
	}
	return &reply
}

// fit changes a JSON value until it decodes into the type. A number gains or loses its
// quotes. One that cannot be read becomes -1, so that it never passes for 0. Anything
// else that does not fit is left out.
func fit(value any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	requoted := value
	switch value := value.(type) {
	case nil:
		if t.Kind() == reflect.Slice {
			return []any{}
		}
		return nil
	case []any:
		if t.Kind() == reflect.Slice && len(value) <= longestList {
			for i := range value {
				if !decodes(value[i], reflect.New(t.Elem()).Interface()) {
					value[i] = fit(value[i], t.Elem())
				}
			}
			return value
		}
	case map[string]any:
		for key := range value {
			if member, known := memberType(t, key); known {
				value[key] = fit(value[key], member)
			}
		}
	case string:
		requoted = json.RawMessage(value)
	case json.Number:
		requoted = value.String()
	}
	for _, form := range []any{value, requoted, -1} {
		if decodes(form, reflect.New(t).Interface()) {
			return form
		}
	}
	return nil
}

// memberType is the type that the key of a JSON object has in a map or struct.
func memberType(t reflect.Type, key string) (reflect.Type, bool) {
	switch t.Kind() {
	case reflect.Map:
		return t.Elem(), true
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); strings.EqualFold(name, key) {
				return field.Type, true
			}
		}
	}
	return nil, false
}

func decodes(value, into any) bool {
	data, err := json.Marshal(value)
	return err == nil && json.Unmarshal(data, into) == nil
}
