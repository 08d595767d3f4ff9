//go:build linux

package awsrig

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// elb is the prefix of the load balancers' actions.
const elb = "elasticloadbalancing:"

// A call is a request to any service.
type call struct {
	*http.Request
	key, region, service, action string
	body                         []byte
	// form is set for the services that take one.
	form url.Values
	// names are those in the path of a request to EKS.
	names []string
}

var scopePattern = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)

func readCall(r *http.Request) (c call, err error) {
	c = call{Request: r, service: "s3"}
	if c.body, err = io.ReadAll(r.Body); err != nil {
		return c, err
	}
	if scope := scopePattern.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		c.key, c.region, c.service = scope[1], scope[2], scope[3]
	}
	switch target := r.Header.Get("X-Amz-Target"); {
	case target != "":
		c.action = target[strings.LastIndex(target, ".")+1:]
	case c.service == "eks":
		c.action, c.names = routeEKS(r)
	case c.service == "s3":
		c.action = s3Action(r)
	case c.service == "route53" && r.Method == http.MethodPost:
		c.action = "ChangeResourceRecordSets"
	case c.service == "route53":
		c.action = map[string]string{"hostedzone": "ListHostedZones", "rrset": "ListResourceRecordSets"}[path.Base(r.URL.Path)]
	default:
		c.form, err = url.ParseQuery(string(c.body))
		c.action = c.form.Get("Action")
	}
	return c, err
}

// s3Action returns the permission that a request needs.
func s3Action(r *http.Request) string {
	_, key, _ := strings.Cut(strings.Trim(r.URL.Path, "/"), "/")
	actions := map[string]string{"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject", "DELETE": "DeleteObject"}
	if key == "" {
		actions = map[string]string{"GET": "ListBucket", "HEAD": "ListBucket", "PUT": "CreateBucket"}
	}
	return actions[r.Method]
}

func (c call) String() string { return c.service + ":" + c.action }

// IsRead reports whether an action, such as ec2:DescribeVpcs, changes nothing.
func IsRead(action string) bool {
	_, verb, _ := strings.Cut(action, ":")
	return strings.HasPrefix(verb, "Describe") || strings.HasPrefix(verb, "List") || strings.HasPrefix(verb, "Get")
}

func (c call) isRead() bool { return IsRead(c.String()) }

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) ok() bool { return r.status/100 == 2 }

func (r reply) root() *etree.Element {
	document := etree.NewDocument()
	if document.ReadFromBytes(r.body) != nil || document.Root() == nil {
		return etree.NewElement("none")
	}
	return document.Root()
}

// edited returns an XML reply with a change, or a failed one as it is.
func (r reply) edited(edit func(root *etree.Element)) reply {
	if !r.ok() {
		return r
	}
	root := r.root()
	edit(root)
	r.body, _ = etree.NewDocumentWithRoot(root).WriteToBytes() // a buffer cannot fail
	return r
}

func text(e *etree.Element, path string) string {
	if found := e.FindElement(path); found != nil {
		return strings.TrimSpace(found.Text())
	}
	return ""
}

func set(e *etree.Element, name, value string) {
	cmp.Or(e.SelectElement(name), e.CreateElement(name)).SetText(value)
	for _, extra := range e.SelectElements(name)[1:] {
		e.RemoveChild(extra)
	}
}

// refuse returns an error in the service's own form.
func (c call) refuse(status int, code, message string) reply {
	answer := reply{status: status, header: http.Header{}}
	detail := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	switch {
	case c.Header.Get("X-Amz-Target") != "" || c.service == "eks":
		answer.body = fmt.Appendf(nil, `{"__type": %q, "message": %q}`, code, message)
	case c.service == "ec2":
		answer.body = []byte("<Response><Errors>" + detail + "</Errors></Response>")
	case c.service == "s3":
		answer.body = []byte(detail)
	default:
		answer.body = []byte("<ErrorResponse>" + detail + "</ErrorResponse>")
	}
	return answer
}

func (c call) reject(code, message string) reply {
	return c.refuse(http.StatusBadRequest, code, message)
}

func (c call) deny(what string) reply {
	code := "AccessDenied"
	switch c.service {
	case "ec2":
		code = "UnauthorizedOperation"
	case "eks", "events", "logs", "ssm":
		code = "AccessDeniedException"
	}
	return c.refuse(http.StatusForbidden, code, "not authorized to perform: "+what)
}

func (c call) throttle() reply {
	switch c.service {
	case "ec2":
		return c.refuse(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
	case "s3":
		return c.refuse(http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate.")
	}
	return c.reject("Throttling", "Rate exceeded")
}

// forward sends a call to moto, with its form as it is now.
func (a *Account) forward(c call) reply {
	if c.form != nil {
		c.body = []byte(c.form.Encode())
	}
	address := a.moto.url.String() + c.URL.RequestURI()
	request, err := http.NewRequestWithContext(context.Background(), c.Method, address, bytes.NewReader(c.body))
	if err != nil {
		return c.refuse(http.StatusBadGateway, "Rig", err.Error())
	}
	request.Header = c.Header.Clone()
	request.Header.Set("X-Moto-Account-Id", a.ID)
	request.Header.Del("Expect")
	request.Header.Del("Accept-Encoding")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return c.refuse(http.StatusBadGateway, "Rig", err.Error())
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a part of it fails in the client
	return reply{response.StatusCode, response.Header, body}
}

var versions = map[string]string{
	"ec2":                  "2016-11-15",
	"autoscaling":          "2011-01-01",
	"elasticloadbalancing": "2015-12-01",
	"iam":                  "2010-05-08",
}

// ownCall returns a call that the rig itself makes. The parameters come in pairs of name and value.
func ownCall(action string, parameters ...string) call {
	request := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: "/"}, Header: http.Header{}}
	c := call{Request: request, key: AdminKey, region: Region}
	c.service, c.action, _ = strings.Cut(action, ":")
	c.form = url.Values{"Action": {c.action}, "Version": {versions[c.service]}}
	for pair := range slices.Chunk(parameters, 2) {
		c.form.Set(pair[0], pair[1])
	}
	c.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	c.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20260101/%s/%s/aws4_request", AdminKey, Region, c.service))
	return c
}

// ask returns moto's own answer. The caller holds the mutex.
func (a *Account) ask(action string, parameters ...string) *etree.Element {
	return a.forward(ownCall(action, parameters...)).root()
}

// Do makes a call of EC2, IAM, Auto Scaling or load balancing as an administrator, and returns the texts of its answer at a path.
func (a *Account) Do(path, action string, parameters ...string) (texts []string) {
	a.t.Helper()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	answer := a.enforce(ownCall(action, parameters...))
	if !answer.ok() {
		panic(fmt.Sprintf("%s: %s", action, answer.body)) // not Fatal: the account may outlive the test that is using it
	}
	for _, e := range answer.root().FindElements(cmp.Or(path, "none")) {
		texts = append(texts, strings.TrimSpace(e.Text()))
	}
	return texts
}
