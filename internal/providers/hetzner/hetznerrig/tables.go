package hetznerrig

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// A table holds the objects of one sort.
type table[T any] struct {
	rows map[int64]*T
	// about returns an object's name and labels.
	about func(*T) (string, map[string]string)
}

var (
	labelKey   = regexp.MustCompile(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$`)
	labelValue = regexp.MustCompile(`^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$`)
)

func checked(labels *map[string]string) map[string]string {
	given := *cmp.Or(labels, &map[string]string{})
	for key, value := range given {
		validKey := labelKey.MatchString(key) && !strings.HasPrefix(key, "hetzner.cloud/")
		invalidIf(!validKey || !labelValue.MatchString(value), "invalid label %s=%s", key, value)
	}
	return given
}

// selects takes the selectors that are lists of key=value and key!=value.
func selects(selector string, labels map[string]string) bool {
	for term := range strings.FieldsFuncSeq(selector, func(r rune) bool { return r == ',' }) {
		key, value, isPair := strings.Cut(term, "=")
		key, negated := strings.CutSuffix(key, "!")
		invalidIf(!isPair || !labelKey.MatchString(key) || !labelValue.MatchString(value), "the stand-in takes no selector %s", term)
		if had, has := labels[key]; (has && had == value) == negated {
			return false
		}
	}
	return true
}

// serve makes the table, and lists it under the name that the API has for it.
func (t *table[T]) serve(p *Project, plural string, about func(*T) (string, map[string]string)) {
	t.rows, t.about = map[int64]*T{}, about
	p.mux.HandleFunc("GET /"+plural, func(w http.ResponseWriter, r *http.Request) {
		page(w, r, plural, slices.DeleteFunc(t.all(), func(row *T) bool {
			name, labels := about(row)
			return !selects(r.URL.Query().Get("label_selector"), labels) || cmp.Or(r.URL.Query().Get("name"), name) != name
		}))
	})
}

func (t *table[T]) all() (rows []*T) {
	for _, id := range slices.Sorted(maps.Keys(t.rows)) {
		rows = append(rows, t.rows[id])
	}
	return rows
}

func (t *table[T]) get(id int64) *T {
	refuseIf(t.rows[id] == nil, "not_found", "there is nothing with the ID %d", id)
	return t.rows[id]
}

func (t *table[T]) names() (names []string) {
	for _, row := range t.all() {
		name, _ := t.about(row)
		names = append(names, name)
	}
	return names
}

func (t *table[T]) checkName(name string) {
	refuseIf(slices.Contains(t.names(), name), "uniqueness_error", "the name %s is already used", name)
}

func (t *table[T]) add(id int64, row T) T {
	name, _ := t.about(&row)
	t.checkName(name)
	t.rows[id] = &row
	return row
}

// serveDelete refuses with a code while inUse.
func (t *table[T]) serveDelete(p *Project, plural, code string, inUse func(id int64) bool) {
	handle(p, "DELETE /"+plural+"/{id}", func(id int64, _ nothing) nothing {
		t.get(id)
		p.refuseIfProtected(id)
		refuseIf(inUse(id), code, "it is still in use")
		delete(t.rows, id)
		return nothing{}
	})
}

// page answers with one page of a list. It leaves out the number of the last page, as the API may.
func page[T any](w http.ResponseWriter, r *http.Request, plural string, rows []T) {
	number, _ := strconv.Atoi(r.URL.Query().Get("page"))
	size, _ := strconv.Atoi(r.URL.Query().Get("per_page"))
	number, size = max(1, number), min(50, cmp.Or(size, 25))
	meta := schema.Meta{Pagination: &schema.MetaPagination{Page: number, PerPage: size}}
	if number*size < len(rows) {
		meta.Pagination.NextPage = number + 1
	}
	start, end := min(len(rows), (number-1)*size), min(len(rows), number*size)
	list, _ := json.Marshal(append([]T{}, rows[start:end]...)) // the API's types cannot fail
	about, _ := json.Marshal(meta)
	answer(w, http.StatusOK, map[string]json.RawMessage{plural: list, "meta": about})
}

// Inventory returns the name of everything in the project, except for its images.
func (p *Project) Inventory() []string {
	p.Settle()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Concat(
		p.networks.names(),
		p.firewalls.names(),
		p.keys.names(),
		p.placementGroups.names(),
		p.primaryIPs.names(),
		p.balancers.names(),
		p.servers.names(),
	)
}
