// Package hetznerrig stands in for the Hetzner Cloud API, of which there is no emulator.
// It keeps the rules of the API's reference, on hcloud-go's own types.
package hetznerrig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// These are the tokens that the project accepts. OtherToken is another operator's.
const (
	Token      = "first-operators-token"
	OtherToken = "second-operators-token"
)

const requestsAnHour = 3600

// A Project is a Hetzner project, which starts empty.
type Project struct {
	// Hardware, if set, runs the servers. Delay is how long an action takes beyond that.
	Hardware Hardware
	Delay    time.Duration

	mux   *http.ServeMux
	mutex sync.Mutex
	busy  sync.WaitGroup
	state
}

type state struct {
	lastID, lastSlot int64
	requests         []string
	throttled        int
	remaining        float64
	refilled         time.Time
	faults           map[string][]string

	actions         map[int64]*schema.Action
	locked          map[int64]bool
	networks        table[schema.Network]
	firewalls       table[schema.Firewall]
	keys            table[schema.SSHKey]
	placementGroups table[schema.PlacementGroup]
	primaryIPs      table[schema.PrimaryIP]
	balancers       table[schema.LoadBalancer]
	servers         table[Server]
	images          table[schema.Image]
}

// New returns a project, whose actions end with the test.
func New(t testing.TB) *Project {
	p := &Project{mux: http.NewServeMux(), state: state{
		remaining: requestsAnHour,
		refilled:  time.Now(),
		faults:    map[string][]string{},
		actions:   map[int64]*schema.Action{},
		locked:    map[int64]bool{},
	}}
	t.Cleanup(p.Settle)
	p.serveActions()
	p.serveCatalog()
	p.serveSimpleResources()
	p.serveFirewalls()
	p.serveBalancers()
	p.serveServers()
	p.serveServerSettings()
	p.serveNetworkSettings()
	p.serveProtection()
	return p
}

// Settle waits for the actions that are running.
func (p *Project) Settle() { p.busy.Wait() }

// RoundTrip serves a request in this process.
func (p *Project) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, request.Clone(request.Context()))
	response := recorder.Result()
	response.Request = request
	return response, nil
}

// Requests returns the patterns of the requests since the last call, and how many were over the rate limit.
func (p *Project) Requests() (patterns []string, throttled int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	patterns, throttled, p.requests, p.throttled = p.requests, p.throttled, nil, 0
	return patterns, throttled
}

// Spend leaves the project so many of its requests, as other clients would.
func (p *Project) Spend(remaining float64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.remaining, p.refilled = remaining, time.Now()
}

// LostAnswer is a fault in which the request takes effect, and the client hears of a timeout.
const LostAnswer = "timeout"

// Fail has the next requests of a pattern, such as "POST /servers", end in these errors.
func (p *Project) Fail(pattern string, codes ...string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.faults[pattern] = codes
}

// A refusal is an error of the API. A handler panics with it, and ServeHTTP turns it into the response.
type refusal schema.Error

var statuses = map[string]int{
	"unauthorized":            401,
	"resource_limit_exceeded": 403,
	"not_found":               404,
	"uniqueness_error":        409,
	"resource_in_use":         409,
	"protected":               423,
	"locked":                  423,
	"rate_limit_exceeded":     429,
	LostAnswer:                504,
}

func refuseIf(wrong bool, code, format string, args ...any) {
	if wrong {
		panic(refusal{Code: code, Message: fmt.Sprintf(format, args...)})
	}
}

func invalidIf(wrong bool, format string, args ...any) {
	refuseIf(wrong, "invalid_input", format, args...)
}

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have been killed
}

func (p *Project) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			refused, ok := cause.(refusal)
			if !ok {
				panic(cause)
			}
			answer(w, cmp.Or(statuses[refused.Code], http.StatusUnprocessableEntity), schema.ErrorResponse{Error: schema.Error(refused)})
		}
	}()
	_, pattern := p.mux.Handler(r)
	p.requests = append(p.requests, pattern)
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	refuseIf(token != Token && token != OtherToken, "unauthorized", "unable to authenticate")
	invalidIf(pattern == "", "the stand-in has no %s %s", r.Method, r.URL.Path)
	p.remaining, p.refilled = min(requestsAnHour, p.remaining+time.Since(p.refilled).Seconds()), time.Now()
	allowed := p.remaining >= 1
	if allowed {
		p.remaining--
	} else {
		p.throttled++
	}
	w.Header().Set("RateLimit-Limit", strconv.Itoa(requestsAnHour))
	w.Header().Set("RateLimit-Remaining", strconv.Itoa(int(p.remaining)))
	refuseIf(!allowed, "rate_limit_exceeded", "limit of 3600 requests per hour reached")
	if codes := p.faults[pattern]; len(codes) > 0 {
		p.faults[pattern] = codes[1:]
		if codes[0] == LostAnswer {
			p.mux.ServeHTTP(httptest.NewRecorder(), r)
		}
		refuseIf(true, codes[0], "as the test asked")
	}
	p.mux.ServeHTTP(w, r)
}

// handle serves a pattern whose request and response are of the API's types. id is the one in the path, if any.
func handle[In, Out any](p *Project, pattern string, serve func(id int64, in In) Out) {
	p.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if r.ContentLength > 0 {
			decoder := json.NewDecoder(r.Body)
			decoder.DisallowUnknownFields()
			err := decoder.Decode(&in)
			refuseIf(err != nil, "json_error", "%v", err)
		}
		id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
		refuseIf(p.locked[id], "locked", "there is already an action running")
		answer(w, http.StatusOK, serve(id, in))
	})
}

// nothing is an empty body.
type nothing struct{}

// act starts an action, which locks its object. work runs without the project's lock, and finish with it. Either may be nil.
func (p *Project) act(object int64, command string, work func() error, finish func()) schema.Action {
	action := &schema.Action{ID: p.newID(), Status: "running", Command: command}
	p.actions[action.ID], p.locked[object] = action, true
	p.busy.Go(func() {
		var err error
		time.Sleep(p.Delay)
		if work != nil && p.Hardware != nil {
			err = work()
		}
		p.mutex.Lock()
		defer p.mutex.Unlock()
		action.Status = "success"
		p.locked[object] = false
		if err == nil && finish != nil {
			finish()
		}
		if err = errors.Join(err, p.filter()); err != nil {
			action.Status, action.Error = "error", &schema.ActionError{Code: "action_failed", Message: err.Error()}
		}
	})
	return *action
}

func (p *Project) started(object int64, command string) schema.ActionGetResponse {
	return schema.ActionGetResponse{Action: p.act(object, command, nil, nil)}
}

func (p *Project) newID() int64 {
	p.lastID++
	return p.lastID
}

func (p *Project) serveActions() {
	p.mux.HandleFunc("GET /actions", func(w http.ResponseWriter, r *http.Request) {
		var found []*schema.Action
		invalidIf(!r.URL.Query().Has("id"), "actions cannot be listed without their IDs")
		for _, text := range r.URL.Query()["id"] {
			if id, _ := strconv.ParseInt(text, 10, 64); p.actions[id] != nil {
				found = append(found, p.actions[id])
			}
		}
		page(w, r, "actions", found)
	})
}
