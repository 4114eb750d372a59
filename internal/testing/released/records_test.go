package released

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/portyard/portyard/protocol"
)

// records are the documents that the release stores or sends. The other types of protocol lie within these.
var records = []any{
	protocol.Answer{}, protocol.CacheEntry{}, protocol.Checkpoint{}, protocol.Chunk{}, protocol.Claim{},
	protocol.Commit{}, protocol.Event{}, protocol.Fix{}, protocol.Grant{}, protocol.Heartbeat{}, protocol.JobRecord{},
	protocol.Manifest{}, protocol.Node{}, protocol.Offer{}, protocol.Orders{}, protocol.Read{}, protocol.RecipeFile{},
	protocol.Result{}, protocol.Retry{}, protocol.Run{}, protocol.SaveCheckpoint{}, protocol.Schedule{},
	protocol.Setbacks{}, protocol.SharedImage{}, protocol.Spend{}, protocol.Stats{}, protocol.Submission{},
}

// The sparse form has every pointer and list but no other value, and so shows the fields that are always written.
func TestRecordsOpenWhole(t *testing.T) {
	for _, record := range records {
		kind := reflect.TypeOf(record)
		t.Run(kind.Name(), func(t *testing.T) {
			released := golden(t, "records/"+kind.Name()+".json", func() []byte {
				full, sparse := reflect.New(kind), reflect.New(kind)
				fill(full.Elem(), kind.Name(), true)
				fill(sparse.Elem(), kind.Name(), false)
				return marshal(t, map[string]any{"full": full.Interface(), "sparse": sparse.Interface()})
			})
			var forms map[string]json.RawMessage
			check(t, json.Unmarshal(released, &forms))
			for _, form := range []string{"full", "sparse"} {
				today := reflect.New(kind).Interface()
				check(t, json.Unmarshal(forms[form], today))
				wantWhole(t, form+" "+kind.Name(), forms[form], marshal(t, today))
			}
		})
	}
}

// fill gives each pointer, list and map one element, and with leaves set, every other field a value.
func fill(value reflect.Value, name string, leaves bool) {
	switch kind := value.Type(); {
	case kind == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(`{"kept":true}`))
	case kind == reflect.TypeFor[time.Time]():
		if leaves {
			value.Set(reflect.ValueOf(time.Date(2026, 8, 12, 15, 30, len(name), 0, time.UTC)))
		}
	case kind.Kind() == reflect.Struct:
		for field, inner := range value.Fields() {
			if inner.CanSet() {
				fill(inner, field.Name, leaves)
			}
		}
	case kind.Kind() == reflect.Pointer:
		value.Set(reflect.New(kind.Elem()))
		fill(value.Elem(), name, leaves)
	case kind.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(kind, 1, 1))
		fill(value.Index(0), name, leaves)
	case kind.Kind() == reflect.Map:
		key, element := reflect.New(kind.Key()).Elem(), reflect.New(kind.Elem()).Elem()
		fill(key, "key", true)
		fill(element, name, leaves)
		value.Set(reflect.MakeMap(kind))
		value.SetMapIndex(key, element)
	case !leaves:
	case kind.Kind() == reflect.String:
		value.SetString(name)
	case kind.Kind() == reflect.Bool:
		value.SetBool(true)
	case name == "Version":
		value.SetInt(1)
	case value.CanFloat():
		value.SetFloat(float64(len(name)) + 0.5)
	default:
		value.Set(reflect.ValueOf(len(name)).Convert(kind))
	}
}
