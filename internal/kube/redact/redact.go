// Package redact finds secret texts in values and messages.
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// Hidden stands in for a secret in a message.
const Hidden = "(sensitive)"

// minPart is the length from which a secret is looked for inside other texts. A shorter one is in too many by chance.
const minPart = 4

// A Set is some secret texts. The zero Set has none.
type Set struct {
	// parts are secret wherever they occur, and wholes only where they are all of a value.
	parts, wholes []string
}

// Containing returns the set that finds these texts inside others too, as they are or in base64.
func Containing(texts ...string) Set {
	var s Set
	for _, text := range texts {
		switch {
		case len(text) >= minPart:
			s.parts = append(s.parts, text)
		case text != "":
			s.wholes = append(s.wholes, text)
		}
	}
	return s
}

// Exactly returns the set that finds only whole values.
func Exactly(texts ...string) Set {
	return Set{wholes: slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })}
}

// With returns the secrets of both sets.
func (s Set) With(more Set) Set {
	return Set{slices.Concat(s.parts, more.parts), slices.Concat(s.wholes, more.wholes)}
}

// Except returns the set without some texts that are known to be no secret.
func (s Set) Except(texts ...string) Set {
	isPublic := func(text string) bool { return slices.Contains(texts, text) }
	return Set{slices.DeleteFunc(slices.Clone(s.parts), isPublic), slices.DeleteFunc(slices.Clone(s.wholes), isPublic)}
}

// In reports whether a JSON value has a secret anywhere in it.
func (s Set) In(value json.RawMessage) bool {
	if len(value) == 0 || len(s.parts)+len(s.wholes) == 0 {
		return false
	}
	return slices.ContainsFunc(TextsInJSON(value), s.Has)
}

// Has reports whether a text has a secret in it.
func (s Set) Has(text string) bool {
	forms := []string{text}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		forms = append(forms, string(decoded))
	}
	for _, form := range forms {
		if slices.Contains(s.wholes, form) {
			return true
		}
		for _, part := range s.parts {
			if slices.ContainsFunc(spellings(part), func(spelling string) bool { return strings.Contains(form, spelling) }) {
				return true
			}
		}
	}
	return false
}

// spellings returns a secret as it is, and as the encoders that charts and servers use would write it.
func spellings(secret string) []string {
	quoted := strconv.Quote(secret)
	others := []string{quoted[1 : len(quoted)-1], template.HTMLEscapeString(secret), base64.StdEncoding.EncodeToString([]byte(secret))}
	return slices.Compact(append(Escaped(secret), others...))
}

// Escaped returns a secret as it is, and as JSON and URLs have it.
func Escaped(secret string) []string {
	inJSON, _ := json.Marshal(secret) // Any string can be encoded.
	return slices.Compact([]string{secret, string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(secret), url.PathEscape(secret)})
}

// withAnyEscapes matches a text however many backslashes its quotes and its own backslashes have,
// since each library quotes in its own way. It ignores case, which a chart may have changed.
func withAnyEscapes(text string) *regexp.Regexp {
	var pattern strings.Builder
	for _, r := range text {
		switch r {
		case '\\':
			pattern.WriteString(`\\+`)
		case '\'', '"':
			pattern.WriteString(`\\*` + string(r) + "+")
		default:
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return regexp.MustCompile("(?i)" + pattern.String())
}

var quotedPart = regexp.MustCompile("'[^']{3,}'|\"[^\"]{3,}\"|`[^`]{3,}`")

// Message returns a message with each secret hidden.
func (s Set) Message(message string) string {
	parts := slices.Clone(s.parts)
	for _, whole := range s.wholes {
		if len(whole) >= minPart {
			parts = append(parts, whole)
		} else {
			message = strings.NewReplacer(strconv.Quote(whole), Hidden, "Value:"+whole+"}", "Value:"+Hidden+"}").Replace(message)
		}
	}
	// The longest go first, since one may contain another.
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range parts {
		if len(secret) > len(message) { // Most are, and a pattern of a whole file would be slow to make.
			continue
		}
		for _, spelling := range spellings(secret) {
			message = withAnyEscapes(spelling).ReplaceAllLiteralString(message, Hidden)
		}
	}
	// A parser quotes only the part that it choked on.
	return quotedPart.ReplaceAllStringFunc(message, func(quoted string) string {
		inner := strings.TrimSuffix(quoted[1:len(quoted)-1], "...")
		if slices.ContainsFunc(s.parts, func(secret string) bool { return strings.Contains(secret, inner) }) {
			return Hidden
		}
		return quoted
	})
}

// Error is Message for an error. One that has no secret, or is nil, is returned as it is.
func (s Set) Error(err error) error {
	if err == nil {
		return nil
	}
	if message := s.Message(err.Error()); message != err.Error() {
		return errors.New(message)
	}
	return err
}

// TextsInJSON is Texts for JSON that has not been decoded.
func TextsInJSON(value json.RawMessage) []string {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return nil
	}
	return Texts(decoded)
}

// Texts returns each string and number in decoded JSON. The names of members are left out.
func Texts(decoded any) []string {
	var texts []string
	switch value := decoded.(type) {
	case nil, bool:
	case map[string]any:
		for _, member := range value {
			texts = append(texts, Texts(member)...)
		}
	case []any:
		for _, item := range value {
			texts = append(texts, Texts(item)...)
		}
	case float64:
		texts = append(texts, strconv.FormatFloat(value, 'f', -1, 64))
	default:
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}
