package decode

import (
	"encoding/json"
	"maps"
	"slices"
)

func marshal[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value) // Strings, finite numbers and valid JSON cannot fail.
	return data
}

// jsonList and jsonObject only copy their values, since the encoder would parse every value again at each level.
func jsonList(items []json.RawMessage) json.RawMessage {
	out := []byte("[")
	for i, item := range items {
		out = appendValue(appendComma(out, i), item)
	}
	return append(out, ']')
}

func jsonObject(members map[string]json.RawMessage) json.RawMessage {
	out := []byte("{")
	for i, name := range slices.Sorted(maps.Keys(members)) {
		out = appendComma(out, i)
		out = append(out, marshal(name)...)
		out = append(out, ':')
		out = appendValue(out, members[name])
	}
	return append(out, '}')
}

func appendComma(out []byte, place int) []byte {
	if place == 0 {
		return out
	}
	return append(out, ',')
}

func appendValue(out []byte, value json.RawMessage) []byte {
	if value == nil {
		return append(out, "null"...)
	}
	return append(out, value...)
}
