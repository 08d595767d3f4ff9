package helm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A valuePath leads to one value. It is written as for helm's --set: env[0].value, or annotations.example\.com/token.
type valuePath []step

// A step is a key of a mapping, or if that is empty an index in a list.
type step struct {
	key   string
	index int
}

// maxIndex is Helm's limit.
const maxIndex = 65536

// finalBackslash stands for a backslash that ends a key, which only a revision in the first format can have.
const finalBackslash = "\\\x00"

var (
	// A backslash escapes only a dot or a bracket. Any other is a part of the key.
	nextKey   = regexp.MustCompile(`^(?:\\[.\[\]]|[^.\[\]])+`)
	nextIndex = regexp.MustCompile(`^\[([0-9]+)\]`)
	unescaper = strings.NewReplacer(`\.`, ".", `\[`, "[", `\]`, "]", finalBackslash, `\`)
)

// CheckPath returns an error unless a text is the path of a value.
func CheckPath(text string) error {
	_, err := parsePath(text)
	return err
}

func parsePath(text string) (valuePath, error) {
	malformed := fmt.Errorf(`%q is not a path such as auth.password, env[0].value or annotations.example\.com/token`, text)
	var path valuePath
	for rest, more := text, true; more; rest, more = strings.CutPrefix(rest, ".") {
		key := nextKey.FindString(rest)
		if key == "" {
			return nil, malformed
		}
		rest = rest[len(key):]
		path = append(path, step{key: unescaper.Replace(key)})
		for match := nextIndex.FindStringSubmatch(rest); match != nil; match = nextIndex.FindStringSubmatch(rest) {
			index, err := strconv.Atoi(match[1])
			if err != nil || index > maxIndex {
				return nil, malformed
			}
			rest = rest[len(match[0]):]
			path = append(path, step{index: index})
		}
		if rest != "" && rest[0] != '.' {
			return nil, malformed
		}
	}
	return path, nil
}

// set returns a tree with a value at the path. It reports false if another value is in the way.
func (p valuePath) set(node, value tree) (_ tree, ok bool) {
	if len(p) == 0 {
		return value, node == nil
	}
	members, isMapping := node.(mapping)
	items, isList := node.(list)
	switch first := p[0]; {
	case first.key != "" && (isMapping || node == nil):
		if members == nil {
			members = mapping{}
		}
		members[first.key], ok = p[1:].set(members[first.key], value)
		return members, ok
	case first.key == "" && (isList || node == nil):
		items = append(items, make(list, max(0, first.index+1-len(items)))...)
		items[first.index], ok = p[1:].set(items[first.index], value)
		return items, ok
	}
	return node, false
}

// take returns a tree without the value at the path, and that value or nil. A mapping or a list that held nothing else goes too.
// An item of a list leaves a null, so that those after it keep their numbers.
func (p valuePath) take(node tree) (rest, value tree) {
	if len(p) == 0 {
		return nil, node
	}
	members, isMapping := node.(mapping)
	items, isList := node.(list)
	switch first := p[0]; {
	case first.key != "" && isMapping:
		if members[first.key] != nil || len(p) == 1 {
			members[first.key], value = p[1:].take(members[first.key])
			if members[first.key] == nil {
				delete(members, first.key)
			}
		}
		if len(members) == 0 {
			return nil, value
		}
	case first.key == "" && isList && first.index < len(items):
		items[first.index], value = p[1:].take(items[first.index])
		for len(items) > 0 && items[len(items)-1] == nil {
			items = items[:len(items)-1]
		}
		if len(items) == 0 {
			return nil, value
		}
		return items, value
	}
	return node, value
}

// isDotted reports whether a path goes through mappings alone, and has no escape.
func isDotted(text string) bool {
	return !strings.Contains(text, "[") && unescaper.Replace(text) == text
}
