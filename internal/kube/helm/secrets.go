package helm

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/kube/redact"
)

// A template can put a secret anywhere, in any form: in a URL, in base64, as a checksum. So a chart is rendered a second
// time with every secret changed, and whatever then differs has come from one.

// scramble changes each letter and digit to the next, so that a text keeps its length and its form.
func scramble(text string) string {
	scrambled := strings.Map(func(r rune) rune {
		for _, span := range [][2]rune{{'a', 'z'}, {'A', 'Z'}, {'0', '9'}} {
			if r >= span[0] && r <= span[1] {
				return span[0] + (r-span[0]+1)%(span[1]-span[0]+1)
			}
		}
		return r
	}, text)
	if scrambled == text {
		return text + "x"
	}
	return scrambled
}

func scrambleAll(secrets map[string]string) map[string]string {
	scrambled := map[string]string{}
	for path, secret := range secrets {
		scrambled[path] = scramble(secret)
	}
	return scrambled
}

// scrambleData changes the data of a Secret in place.
func scrambleData(data mapping) {
	for key, value := range data {
		encoded, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(decoded) > 0 {
			data[key] = base64.StdEncoding.EncodeToString([]byte(scramble(string(decoded))))
		}
	}
}

// leavesOf returns an object's strings and numbers, each by its place in a manifest. A Secret has none, being hidden whole.
func leavesOf(o *objects.Object, as objects.Key) map[string]string {
	leaves := map[string]string{}
	var visit func(place string, value tree)
	visit = func(place string, value tree) {
		switch value := value.(type) {
		case nil, bool:
		case mapping:
			for name, member := range value {
				visit(place+"/"+name, member)
			}
		case list:
			for i, item := range value {
				visit(place+"/"+strconv.Itoa(i), item)
			}
		default:
			leaves[place] = redact.Texts(value)[0]
		}
	}
	if as.GroupKind != objects.Secret {
		visit(as.String()+"#", o.Object)
	}
	return leaves
}

// differing returns the leaves of a rendering that are not the same in another.
func differing(result, other *rendering) map[string]string {
	leaves := map[string]string{}
	for i, o := range result.objects {
		key := objects.KeyOf(o.Object)
		theirs := leavesOf(other.objects[i].Object, key)
		for place, text := range leavesOf(o.Object, key) {
			if theirs[place] != text {
				leaves[place] = text
			}
		}
	}
	return leaves
}

// differingNames returns the names of objects, and of their members, that one rendering has and another lacks.
func differingNames(result, other *rendering) []string {
	var names []string
	var visit func(ours, theirs tree)
	visit = func(ours, theirs tree) {
		switch ours := ours.(type) {
		case mapping:
			theirs, _ := theirs.(mapping)
			for name, member := range ours {
				if _, shared := theirs[name]; !shared {
					names = append(names, name)
				}
				visit(member, theirs[name])
			}
		case list:
			theirs, _ := theirs.(list)
			for i := range min(len(ours), len(theirs)) {
				visit(ours[i], theirs[i])
			}
		}
	}
	for i, o := range result.objects {
		isGenerated := o.reroll != nil && o.reroll.GetName() != o.GetName()
		if o.GetName() != other.objects[i].GetName() && !isGenerated {
			names = append(names, o.GetName())
		}
		visit(o.Object.Object, other.objects[i].Object.Object)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unnamed returns an object's key or a field's path, without the names in it that came from a secret.
func (p *Plan) Unnamed(text string) string {
	names := p.origin.WithheldNames
	if p.installed != nil {
		names = slices.Concat(names, p.installed.WithheldNames)
	}
	for _, name := range names {
		if strings.Contains(text, name) {
			whole := regexp.MustCompile(`(^|[./" ])` + regexp.QuoteMeta(name) + `($|[.\[", ])`)
			text = whole.ReplaceAllString(text, "${1}"+redact.Hidden+"${2}")
		}
	}
	return text
}

var checksum = regexp.MustCompile(`[0-9a-f]{32,}`)

// trace finds what in a rendering is generated, and what comes from a secret. It sets the objects' rerolls,
// notes in an origin what later plans must not show, and returns the texts that this plan must not.
func (r *renderer) trace(ctx context.Context, result *rendering, vary variation, origin *Origin) redact.Set {
	generated := map[string]string{}
	if len(result.generators.results) > 0 || result.usesGenerated {
		if second, err := r.render(ctx, variation{unlike: result, everyKind: vary.everyKind}); err == nil && result.isLike(second) {
			generated = differing(result, second)
			for i := range result.objects {
				result.objects[i].reroll = second.objects[i].Object
			}
		}
	}
	given := slices.Collect(maps.Values(r.settings.Secret))
	derived := map[string]string{}
	secrets := redact.Containing(given...)
	if len(given)+len(result.lookedUp) > 0 {
		scrambled, err := r.render(ctx, variation{scrambled: true, everyKind: vary.everyKind})
		if err == nil && result.isLike(scrambled) {
			derived = differing(result, scrambled)
			origin.WithheldNames = differingNames(result, scrambled)
		} else { // The chart checks its secrets, so they can only be looked for.
			secrets = secrets.With(redact.Containing(result.lookedUp...))
			derived = checksumsIn(manifestOf(result.objects))
		}
	}
	withheld := append([]string{}, slices.Collect(maps.Keys(generated))...)
	for place, text := range derived {
		if _, isGenerated := generated[place]; !isGenerated {
			withheld = append(withheld, place)
			secrets = secrets.With(redact.Exactly(text))
		}
	}
	slices.Sort(withheld)
	origin.Withheld = withheld
	return secrets
}

func checksumsIn(manifest Manifest) map[string]string {
	found := map[string]string{}
	for _, o := range manifest {
		for place, text := range leavesOf(o, objects.KeyOf(o)) {
			if strings.Contains(place, "/annotations/") && checksum.MatchString(text) {
				found[place] = text
			}
		}
	}
	return found
}

// minPassword is the length from which a value in a release's Secret is taken for a password, and not for a user's name.
const minPassword = 10

var smallNumber = regexp.MustCompile(`^-?[0-9]{1,3}$`)

// secrets returns the texts in the installed objects that a plan must not show. public are values that the input has in the open.
func (i *Installed) secrets(public []string) (redact.Set, error) {
	secrets := redact.Containing(slices.Collect(maps.Values(i.Secret))...)
	for _, revision := range i.revisions.current() {
		more, err := i.secretsOf(revision, public)
		if err != nil {
			return secrets, fmt.Errorf("revision %d: %w", revision.Version, err)
		}
		secrets = secrets.With(more)
	}
	return secrets, nil
}

func (i *Installed) secretsOf(revision *release.Release, public []string) (redact.Set, error) {
	origin, err := originOf(revision)
	if err != nil {
		return redact.Set{}, err
	}
	own, err := separate(cloneValues(revision.Config), origin.SecretPaths)
	if err != nil {
		return redact.Set{}, err
	}
	secrets := redact.Containing(slices.Collect(maps.Values(own.Secret))...)
	if !isPlanners(revision) { // Any value that was given to the helm command may be a secret.
		theirs := slices.DeleteFunc(redact.Texts(revision.Config), smallNumber.MatchString)
		secrets = redact.Containing(theirs...).Except(public...)
	}
	if origin.Withheld != nil && len(origin.Withheld) == 0 {
		return secrets, nil
	}
	manifest := i.manifests[revision.Version]
	if origin.Withheld == nil { // Nothing says where its secrets went, so they are looked for.
		for _, o := range manifest {
			passwords := slices.DeleteFunc(objects.SecretTexts(o), func(text string) bool { return len(text) < minPassword })
			secrets = secrets.With(redact.Containing(passwords...).Except(public...))
		}
		return secrets.With(redact.Exactly(slices.Collect(maps.Values(checksumsIn(manifest)))...)), nil
	}
	for _, o := range manifest {
		for place, text := range leavesOf(o, objects.KeyOf(o)) {
			if _, isWithheld := slices.BinarySearch(origin.Withheld, place); isWithheld {
				secrets = secrets.With(redact.Exactly(text))
			}
		}
	}
	return secrets, nil
}
