package oci

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// object is a JSON object whose members keep their order, and whose values keep their text.
// Decoding them would round large numbers, and alter strings that are not UTF-8.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

// list is a JSON array whose elements keep their text.
type list []json.RawMessage

func parseObject(text []byte) (object, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid(text) {
		return nil, errors.New("a JSON object was expected")
	}
	var o object
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		m := member{name: name.(string)}
		if err := decoder.Decode(&m.value); err != nil {
			return nil, err
		}
		o = append(o, m)
	}
	return o, nil
}

// get returns a member's value, or null. A member that stands twice, or in another letter
// case, is an error, since runc and crun would read it differently.
func (o object) get(name string) (json.RawMessage, error) {
	value, found := json.RawMessage("null"), false
	for _, m := range o {
		if strings.EqualFold(m.name, name) {
			if found || m.name != name {
				return nil, fmt.Errorf("the field %q is ambiguous", name)
			}
			value, found = m.value, true
		}
	}
	return value, nil
}

func (o object) list(name string) (elements list, err error) {
	value, err := o.get(name)
	if err == nil {
		err = json.Unmarshal(value, &elements)
	}
	return elements, err
}

// with returns a copy in which a member has the value.
func (o object) with(name string, value json.RawMessage) object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(m member) bool { return m.name == name }); i >= 0 {
		o[i].value = value
		return o
	}
	return append(o, member{name, value})
}

func (o object) text() json.RawMessage {
	var members [][]byte
	for _, m := range o {
		members = append(members, fmt.Appendf(nil, "%s:%s", encode(m.name)[0], m.value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}

func (l list) text() json.RawMessage {
	var elements [][]byte
	for _, element := range l {
		elements = append(elements, element)
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(elements, []byte(",")))
}

func encode[T string | Mount](values ...T) (elements list) {
	for _, value := range values {
		text, _ := json.Marshal(value) // it cannot fail for these types
		elements = append(elements, text)
	}
	return elements
}

// decode returns the zero value for an element of another type.
func decode[T string | Mount](element json.RawMessage) (value T) {
	_ = json.Unmarshal(element, &value)
	return value
}
