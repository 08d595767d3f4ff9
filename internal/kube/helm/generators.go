package helm

import (
	"maps"
	"reflect"
	"slices"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// generatorNames are the template functions that give another result each time.
var generatorNames = []string{
	"ago", "bcrypt", "encryptAES", "genCA", "genCAWithKey", "genPrivateKey", "genSelfSignedCert", "genSelfSignedCertWithKey",
	"genSignedCert", "genSignedCertWithKey", "htpasswd", "randAlpha", "randAlphaNum", "randAscii", "randBytes", "randInt",
	"randNumeric", "shuffle", "uuidv4",
}

// clockShift changes every part of a date and a time.
const clockShift = 400*24*time.Hour + time.Hour + time.Minute + time.Second

// maxRedraws bounds the search for a result that differs, since a function such as randInt 0 1 has only one.
const maxRedraws = 32

// generators watch those functions during one rendering.
type generators struct {
	// results are those of each call so far.
	results []reflect.Value
	// unlike, if set, is an earlier rendering. Each call then gives another result than it did there.
	unlike *generators
}

func (g *generators) functions() template.FuncMap {
	originals := sprig.TxtFuncMap()
	functions := template.FuncMap{"now": g.now, "keys": sortedKeys, "values": sortedValues}
	for _, name := range generatorNames {
		original := reflect.ValueOf(originals[name])
		watched := func(args []reflect.Value) []reflect.Value { return g.call(original, args) }
		functions[name] = reflect.MakeFunc(original.Type(), watched).Interface()
	}
	return functions
}

func (g *generators) call(generator reflect.Value, args []reflect.Value) []reflect.Value {
	results := generator.Call(args)
	for redraws := 0; redraws < maxRedraws && g.repeats(results[0]); redraws++ {
		results = generator.Call(args)
	}
	g.results = append(g.results, results[0])
	return results
}

func (g *generators) repeats(result reflect.Value) bool {
	call := len(g.results)
	return g.unlike != nil && call < len(g.unlike.results) && g.unlike.results[call].Equal(result)
}

func (g *generators) now() time.Time {
	now := time.Now()
	if g.unlike != nil {
		now = now.Add(clockShift)
	}
	g.results = append(g.results, reflect.ValueOf(now))
	return now
}

// sortedKeys and sortedValues take the place of functions whose order is random, and promised to nobody.
func sortedKeys(dicts ...mapping) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict mapping) list {
	values := list{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}
