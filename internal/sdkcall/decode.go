package sdkcall

import (
	"encoding"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// Format describes one cloud's JSON. For all clouds:
//
//   - A signed number that cannot be read is -1. Any other such field stays zero.
//   - A list has all its items or is nil. An item that cannot be read is zero.
//   - A pointer to a list is nil only if the list is missing or is no list. null is an empty one.
type Format struct {
	// Required names the numbers that must not pass for 0 when they are missing, null or
	// unreadable. [Count] returns -1 for them then.
	Required []string
	// LooseQuotes says that numbers and booleans come with or without quotes.
	LooseQuotes bool
	// LongestList, if not 0, is far above any page. A reply with a longer list is refused.
	LongestList int
}

// Count returns one of the [Format.Required] numbers, or -1 if the reply had no usable one.
func Count[N int32 | int64 | uint32 | uint64](n N) int {
	if n < 0 || n > math.MaxInt32 {
		return -1
	}
	return int(n)
}

// Three bytes of JSON can become a struct of a thousand, and generated types nest without
// end. So decoding counts its work, in units of about one byte scanned, and stops at maxWork.
// That allows for 15,000 machines of 1 KB each, in one reply or in all the pages of a list.
const (
	maxWork = 600 << 20
	// The work for each value, for each byte of memory that it takes, and for each byte
	// that is left to encoding/json.
	perValue, perByteKept, perByteParsed = 64, 4, 64
)

var errTooMuch = errors.New("the reply holds more data than a cloud has reason to send")

// Decode reads JSON that did not come as a reply. The result is zero if it is not JSON.
func Decode[T any](f Format, text string) (result T) {
	if f.decode([]byte(text), &result, new(atomic.Int64)) != nil {
		return *new(T)
	}
	return result
}

// decode adds its work to the count. An empty body is like null.
func (f *Format) decode(body []byte, into any, work *atomic.Int64) error {
	d := decoder{f, work}
	if !d.spend(perByteKept * len(body)) {
		return errTooMuch
	}
	if len(body) > 0 && !json.Valid(body) {
		// A proxy's web page, or half of a list.
		return errIncomplete
	}
	if d.value(gjson.ParseBytes(body), reflect.ValueOf(into).Elem()); !d.spend(0) {
		return errTooMuch
	}
	return nil
}

type decoder struct {
	*Format
	work *atomic.Int64
}

// spend counts work, and reports whether decoding may go on.
func (d decoder) spend(work int) bool { return d.work.Add(int64(work)) <= maxWork }

// value decodes as much as fits, and reports whether a pointer to the result should be set.
func (d decoder) value(from gjson.Result, into reflect.Value) bool {
	if !d.spend(perValue + len(from.Raw) + perByteKept*int(into.Type().Size())) {
		return false
	}
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		target := reflect.New(into.Type().Elem())
		if !d.value(from, target.Elem()) {
			return false
		}
		into.Set(target)
		return true
	case decodesItself(into):
		return d.scalar(from, into)
	case kind == reflect.Struct:
		d.fields(from, into)
		// That it is there can matter, as a pool's manager does, even if it is no object.
		return from.Type != gjson.Null
	case kind == reflect.Slice:
		if from.IsArray() {
			d.items(from, into)
		}
		return from.IsArray() || from.Type == gjson.Null
	case kind == reflect.Map && into.Type().Key().Kind() == reflect.String:
		if from.IsObject() {
			d.entries(from, into)
		}
		return from.IsObject()
	case kind == reflect.String && from.Type == gjson.String:
		// The copy lets go of the rest of the reply, which may hold passwords.
		into.SetString(strings.Clone(strings.ToValidUTF8(from.Str, "\uFFFD")))
		return true
	}
	return d.scalar(from, into)
}

// decodesItself is true of times, addresses and enums.
func decodesItself(v reflect.Value) bool {
	switch v.Addr().Interface().(type) {
	case json.Unmarshaler, encoding.TextUnmarshaler:
		return true
	}
	return false
}

func (d decoder) scalar(from gjson.Result, into reflect.Value) bool {
	reads := func(text string) bool {
		return d.spend(perByteParsed*(8+len(text))) && json.Unmarshal([]byte(text), into.Addr().Interface()) == nil
	}
	switch {
	case from.Type == gjson.Null:
		return false
	case reads(from.Raw):
		return true
	case d.LooseQuotes && from.Type == gjson.String && from.Str != "null" && reads(from.Str):
		return true
	case d.LooseQuotes && from.Type == gjson.Number && reads(`"`+from.Raw+`"`):
		return true
	}
	return reads("-1")
}

func (d decoder) items(list gjson.Result, into reflect.Value) {
	into.Set(reflect.MakeSlice(into.Type(), 0, 0))
	list.ForEach(func(_, item gjson.Result) bool {
		n := into.Len()
		into.Grow(1)
		into.SetLen(n + 1)
		d.value(item, into.Index(n))
		if d.LongestList > 0 && n >= d.LongestList {
			return d.spend(maxWork)
		}
		return d.spend(0)
	})
}

func (d decoder) entries(object gjson.Result, into reflect.Value) {
	into.Set(reflect.MakeMap(into.Type()))
	object.ForEach(func(key, member gjson.Result) bool {
		name, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		d.value(key, name)
		d.value(member, value)
		into.SetMapIndex(name, value)
		return d.spend(4 * perValue)
	})
}

func (d decoder) fields(object gjson.Result, into reflect.Value) {
	index := fieldsOf(into.Type())
	for _, name := range d.Required {
		if at, has := index[name]; has {
			markMissing(into.FieldByIndex(at))
		}
	}
	if !object.IsObject() {
		return
	}
	object.ForEach(func(key, member gjson.Result) bool {
		if at, has := index[strings.ToLower(key.Str)]; has {
			d.value(member, into.FieldByIndex(at))
		}
		return d.spend(perValue)
	})
}

// markMissing sets a number to one that [Count] refuses, unless the SDK has taken it from a header.
func markMissing(field reflect.Value) {
	if field.Kind() == reflect.Pointer && field.IsNil() {
		field.Set(reflect.New(field.Type().Elem()))
	}
	switch field = reflect.Indirect(field); {
	case !field.IsZero():
	case field.CanInt():
		field.SetInt(-1)
	case field.CanUint():
		field.SetUint(math.MaxUint64)
	}
}

var fieldIndexes sync.Map

// fieldsOf finds a struct's fields by their JSON names, in lower case.
func fieldsOf(t reflect.Type) map[string][]int {
	if index, known := fieldIndexes.Load(t); known {
		return index.(map[string][]int)
	}
	index := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			index[strings.ToLower(name)] = field.Index
		}
	}
	fieldIndexes.Store(t, index)
	return index
}
