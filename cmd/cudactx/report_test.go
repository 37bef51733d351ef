package main

import (
	"bytes"
	"encoding"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/cudactx/cudactx/internal/testbed"
)

// jsonFields lists every field below t, as "path type".
func jsonFields(path string, t reflect.Type) []string {
	switch {
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || t.Kind() == reflect.String:
		return []string{path + " string"}
	case t.Kind() == reflect.Bool:
		return []string{path + " boolean"}
	case t.Kind() == reflect.Float64:
		return []string{path + " number"}
	case t.Kind() == reflect.Pointer:
		return jsonFields(path, t.Elem())
	case t.Kind() == reflect.Slice:
		return jsonFields(path+"[]", t.Elem())
	case t.Kind() != reflect.Struct:
		return []string{path + " integer"}
	}
	var fields []string
	for i := range t.NumField() {
		if !t.Field(i).IsExported() {
			continue
		}
		name, option, _ := strings.Cut(t.Field(i).Tag.Get("json"), ",")
		if option != "" {
			name += "?"
		}
		fields = append(fields, jsonFields(path+"."+name, t.Field(i).Type)...)
	}
	return fields
}

func TestJSONFieldsMatchTheRecord(t *testing.T) {
	recorded := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(Must(os.ReadFile("../../api/json.txt"))(t)), "\r", "")), "\n")
	current := jsonFields("", reflect.TypeFor[report]())
	for _, field := range recorded {
		if !slices.Contains(current, field) {
			t.Errorf("incompatible change: %s is gone", field)
		}
	}
	for _, field := range current {
		if !slices.Contains(recorded, field) {
			t.Errorf("add to api/json.txt: %s", field)
		}
	}
}

func TestStoredReportsOpenWhole(t *testing.T) {
	files := Must(filepath.Glob("testdata/format*.json"))(t)
	Above(t, "the number of stored reports", len(files), 0)
	for _, file := range files {
		decoder := json.NewDecoder(bytes.NewReader(Must(os.ReadFile(file))(t)))
		decoder.DisallowUnknownFields()
		var r report
		Check(t, decoder.Decode(&r))
		Equal(t, "the format of "+file, r.Format, 1)
		Above(t, "the devices in "+file, len(r.Devices), 0)
	}
}
