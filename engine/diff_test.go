package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type rule struct {
	Port int           `json:"port"`
	From Value[string] `json:"from"`
}

type everything struct {
	Text     string                   `plan:"text,update"`
	On       bool                     `plan:"on,update"`
	Range    netip.Prefix             `plan:"range,immutable"`
	Policies []Value[string]          `plan:"policies,update,set"`
	Order    []string                 `plan:"order,update"`
	Rules    []rule                   `plan:"rules,update"`
	RuleSet  []rule                   `plan:"ruleSet,update,set"`
	Labels   map[string]Value[string] `plan:"labels,update"`
	Whole    Value[map[string]string] `plan:"whole,update"`
	Document json.RawMessage          `plan:"document,update"`
	Manifest json.RawMessage          `plan:"manifest,update,exact,inline"`
	Tier     string                   `plan:"tier,replace,default"`
	Optional *int                     `plan:"optional,update"`
	Password string                   `plan:"password,update,secret"`
	Seed     string                   `plan:"seed,writeonly"`
}

func TestCompare(t *testing.T) {
	type e = everything
	type values = []Value[string]
	type labels = map[string]Value[string]
	a, b, unknown := Known("a"), Known("b"), Unknown[string]()
	secret := marked("s", marks{secret: true})
	for name, test := range map[string]struct {
		current, wanted e
		want            string
	}{
		"empty is absent":       {e{}, e{Order: []string{}, Labels: labels{}, Document: json.RawMessage(`{}`)}, ""},
		"a set has no order":    {e{Policies: values{a, b}}, e{Policies: values{b, a}}, ""},
		"nor a set of structs":  {e{RuleSet: []rule{{1, a}, {2, b}}}, e{RuleSet: []rule{{2, b}, {1, a}}}, ""},
		"a list has":            {e{Order: []string{"a", "b"}}, e{Order: []string{"b", "a"}}, `order ["a","b"]>["b","a"]`},
		"JSON key order":        {e{Document: []byte(`{"a":1,"b":[{"c":2}]}`)}, e{Document: []byte(`{"b": [{"c":2}], "a": 1}`)}, ""},
		"inside JSON":           {e{Document: []byte(`{"a":{"b":1}}`)}, e{Document: []byte(`{"a":{"b":"1"}}`)}, `document.a.b 1>"1"`},
		"server default":        {e{Tier: "basic"}, e{}, ""},
		"chosen over a default": {e{Tier: "basic"}, e{Tier: "gold"}, `tier "basic">"gold" replace`},
		"write-only":            {e{}, e{Seed: "x"}, ""},
		"to false":              {e{On: true}, e{}, "on true>false"},
		"to absent":             {e{Text: "x"}, e{}, `text "x">`},
		"zero is not nil":       {e{}, e{Optional: new(0)}, "optional >0"},
		"an empty label":        {e{}, e{Labels: labels{"a.b/c": {}}}, `labels["a.b/c"] >""`},
		"inside a list":         {e{Rules: []rule{{1, a}}}, e{Rules: []rule{{1, unknown}}}, `rules[0].from "a">?`},
		"unknown in a set":      {e{Policies: values{a}}, e{Policies: values{a, unknown}}, `policies ["a"]>?`},
		"unknown as a whole":    {e{Whole: Known(map[string]string{"k": "v"})}, e{Whole: Unknown[map[string]string]()}, "whole >?"},
		"text marshalers":       {e{}, e{Range: netip.MustParsePrefix("10.0.0.0/8")}, `range >"10.0.0.0/8" replace`},
		"a secret field":        {e{Password: "a"}, e{Password: "b"}, "password > sensitive"},
		"beside a secret": {
			e{Labels: labels{"old": a}}, e{Labels: labels{"new": secret}}, "labels.new > sensitive; labels.old > sensitive",
		},
		"exactly empty": {
			e{Manifest: []byte(`{"a":{"b":null}}`)}, e{Manifest: []byte(`{"a":{"b":[],"c":{}}}`)}, "a.b null>[]; a.c >{}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, f := range compare(flatten(test.current), flatten(test.wanted)).fields {
				line := fmt.Sprintf("%s %s>%s", f.Path, f.Before, f.After)
				for suffix, set := range map[string]bool{"?": f.Unknown, " replace": f.ForcesReplacement, " sensitive": f.Sensitive} {
					if set {
						line += suffix
					}
				}
				got = append(got, line)
			}
			if len(got) > 0 && identical(reflect.ValueOf(test.current), reflect.ValueOf(test.wanted)) {
				t.Error("they differ, but were taken to be identical")
			}
			if !identical(reflect.ValueOf(test.current), reflect.ValueOf(test.current)) {
				t.Error("an object is not identical to itself")
			}
			if diff := cmp.Diff(test.want, strings.Join(got, "; ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestValuesAreFoundAtAnyDepthAndTheOriginalIsKept(t *testing.T) {
	source := &step{}
	eval := func(evaluator) (Value[string], error) { return Known("x"), nil }
	v := resultOf(source, eval)
	holder := map[string][]*rule{"k": {{From: v}}}
	if sources := sourcesOf(holder); len(sources) != 1 || sources[0] != source {
		t.Errorf("sources = %v", sources)
	}
	resolved := holder
	_, err := resolve(evaluator{}, &resolved)
	if err != nil || resolved["k"][0].From.Get() != "x" || holder["k"][0].From.IsKnown() {
		t.Errorf("resolved = %v, original = %v, error = %v", resolved["k"][0], holder["k"][0], err)
	}
}

type misdeclared struct {
	Untagged string
	Misspelt string `plan:"a,replce"`
	Mutable  string `plan:"b,update"`
	hidden   Value[int]
}

type misdeclaredObject = Object[misdeclared, int]

func (misdeclared) Kind() string                                           { return "Bad" }
func (misdeclared) List(context.Context, int) ([]misdeclaredObject, error) { return nil, nil }
func (misdeclared) Delete(context.Context, int, misdeclaredObject) error   { return nil }
func (m misdeclared) Ready() bool                                          { return m.hidden.IsKnown() }
func (misdeclared) Create(context.Context, int, Request) (misdeclaredObject, error) {
	return misdeclaredObject{}, nil
}

func TestMistakesInAKind(t *testing.T) {
	g := NewGraph("test")
	Manage(NewScope(g, "scope", Known(0)), misdeclared{})
	_, err := Run(t.Context(), g, nil, Options{})
	for _, want := range []string{"Untagged needs a plan tag", `unknown word "replce"`, "not an Updater", "must be exported", "Readier"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}
