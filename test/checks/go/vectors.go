package main

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"net/rpc"
	"os"
	"reflect"
	"strings"
)

type (
	tree struct {
		Label    string
		Children []tree
	}
	sparse struct {
		First  int
		Second string
		Third  []string
		Fourth bool
		Grid   [2][2]int
	}
	opaque struct{ text string }
)

func (o opaque) MarshalBinary() ([]byte, error) { return []byte(o.text), nil }

// inInterface makes gob send the interface itself and not only its content.
func inInterface(value any) *any { return &value }

// Each stream is encoded by an encoder of its own. Keep maps to five entries: see stableEncoding.
var streams = []struct {
	name   string
	values []any
}{
	{"booleans", []any{true, false}},
	{"signed integers", []any{0, 1, -1, 63, 64, -64, -65, 256, 1<<53 - 1, 1 << 53, math.MaxInt64, math.MinInt64}},
	{"unsigned integers", []any{uint(0), uint(127), uint(128), uint(65536), uint64(math.MaxUint64)}},
	{"strings", []any{"", "web1", "Zürich 東京 🚀", "\ufeffmark\x00\r\n", strings.Repeat("long ", 60)}},
	{"bytes", []any{[]byte{}, []byte{0, 127, 128, 255}}},
	{"floats and complex numbers", []any{0.0, 17.0, -0.1, math.MaxFloat64, complex(1.5, -2)}},
	{"structs without their zero fields", []any{sparse{Fourth: true}, sparse{1, "b", []string{"", "c"}, false, [2][2]int{{1, 2}, {0, 4}}}, none}},
	{"a recursive type", []any{tree{"root", []tree{{"a", []tree{{Label: "b"}}}, {}}}}},
	{"a type that encodes itself", []any{opaque{"as it likes"}}},
	{"keys that JavaScript objects inherit", []any{map[string]int{"__proto__": 1, "constructor": 2, "toString": 3}}},
	{"a flag list", []any{
		rpc.Response{ServiceMethod: "RPCServerDriver.GetCreateFlags", Seq: 3},
		[]any{
			&StringFlag{"image", "Image alias", "IMAGE", "ubuntu"},
			&IntFlag{"cores", "", "", -2},
			&BoolFlag{"dhcp", "Use DHCP", "DHCP"},
			&StringSliceFlag{"ips", "", "IPS", []string{"a", "b"}},
			&StringFlag{Name: "token"},
		},
	}},
	{"flag values with a definition inside nested interfaces", []any{
		rpc.Request{ServiceMethod: "RPCServerDriver.SetConfigFromFlags"},
		inInterface(&RPCFlags{map[string]any{"cores": 4, "dhcp": false, "image": "", "ips": []string{"a"}, "unset": nil}}),
		rpc.Request{ServiceMethod: "RPCServerDriver.Heartbeat", Seq: 300},
		none,
	}},
}

func encode(values []any) []byte {
	var stream bytes.Buffer
	encoder := gob.NewEncoder(&stream)
	for _, value := range values {
		must(0, encoder.Encode(value))
	}
	return stream.Bytes()
}

// Go writes a map in random order. The least of many encodings is the same on every run.
func stableEncoding(values []any) []byte {
	least := encode(values)
	for i := 0; i < 3000; i++ {
		if next := encode(values); bytes.Compare(next, least) < 0 {
			least = next
		}
	}
	return least
}

// describe gives the JSON form of what a decoder should find, worked out from the Go value alone.
func describe(v reflect.Value) any {
	if marshaler, ok := v.Interface().(encoding.BinaryMarshaler); ok {
		return describe(reflect.ValueOf(must(marshaler.MarshalBinary())))
	}
	switch v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem())
	case reflect.Interface:
		if v.IsNil() {
			return nil
		}
		return map[string]any{"interface": wireName(v.Elem().Type()), "value": describe(v.Elem())}
	case reflect.Int, reflect.Uint, reflect.Uint64:
		if math.Abs(v.Convert(reflect.TypeOf(0.0)).Float()) >= 1<<53 {
			return map[string]any{"bigint": fmt.Sprint(v)}
		}
	case reflect.Complex128:
		return []float64{real(v.Complex()), imag(v.Complex())}
	case reflect.Slice, reflect.Array:
		if raw, ok := v.Interface().([]byte); ok {
			return map[string]any{"bytes": hex.EncodeToString(raw)}
		}
		elements := []any{}
		for i := 0; i < v.Len(); i++ {
			elements = append(elements, describe(v.Index(i)))
		}
		return elements
	case reflect.Map:
		entries := map[string]any{}
		for _, key := range v.MapKeys() {
			entries[key.String()] = describe(v.MapIndex(key))
		}
		return map[string]any{"map": entries}
	case reflect.Struct:
		fields := map[string]any{}
		for i := 0; i < v.NumField(); i++ {
			if field := v.Field(i); !field.IsZero() || field.Kind() == reflect.Array {
				fields[v.Type().Field(i).Name] = describe(field)
			}
		}
		return map[string]any{"struct": fields}
	}
	return v.Interface()
}

func wireName(t reflect.Type) string {
	for name, value := range registered {
		if reflect.TypeOf(value) == t {
			return name
		}
	}
	return t.String()
}

func vectorFile() []byte {
	// Type ids go out in order of first use. This one is used inside a map, so fix its turn first.
	must(0, gob.NewEncoder(io.Discard).Encode([]string{}))
	var vectors []any
	for _, stream := range streams {
		var values []any
		for _, value := range stream.values {
			values = append(values, describe(reflect.ValueOf(value)))
		}
		vectors = append(vectors, map[string]any{
			"name": stream.name, "hex": hex.EncodeToString(stableEncoding(stream.values)), "values": values,
		})
	}
	return asJSON(map[string]any{"version": 1, "vectors": vectors})
}

func checkVectors(path string) error {
	committed, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(committed, vectorFile()) {
		return fmt.Errorf("%s is stale: run `npm run vectors`", path)
	}
	return err
}
