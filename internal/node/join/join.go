// Package join lets a worker that holds no secret trade proof of its cloud identity for a short-lived token.
//
// The proof is bound to the TLS connection that carries it, so that it is worthless on any other.
package join

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// Port is where the service listens, on each control plane and on the internal load balancer.
// A Proof holds the parts of a signed identity request that only the machine can supply. The service builds the rest.
// bindingOf returns a value that is the same at both ends of a connection, and differs for every other connection (RFC 9266).
const Port = 3988

const (
	// serverName is in the service's certificate, which the cluster's CA signs.
	serverName    = "planner-join"
	endpoint      = "/v1/join"
	exchangeLimit = 30 * time.Second
	maxMessage    = 16 << 10
)

// Admissions say who may join, by group. They are in the store, so that a new group needs no new control plane.
const Admissions store.Table[Admission] = "admissions"

// An Admission describes a group's machines.
type Admission struct {
	Role string `json:"role"`
	// ScalingGroup is empty for a group whose machines Karpenter launches.
	ScalingGroup string `json:"scalingGroup,omitempty"`
	// Labels are those that a kubelet may not give itself.
	Labels map[string]string `json:"labels,omitempty"`
}

// A Proof is the part of a signed request to STS that the service cannot know.
type Proof struct {
	Authorization string `json:"authorization"`
	Date          string `json:"date"`
	SessionToken  string `json:"sessionToken"`
}

// A Request is what a worker sends.
type Request struct {
	Group string `json:"group"`
	// Binding is what the Proof signs.
	Binding string `json:"binding"`
	Proof   Proof  `json:"proof"`
}

// A Prover signs a binding with the machine's identity.
type Prover func(ctx context.Context, binding string) (Proof, error)

type answer struct {
	Token string `json:"token"`
}

// bindingOf is the same at both ends of a connection, and for no other (RFC 9266).
func bindingOf(state tls.ConnectionState) (string, error) {
	material, err := state.ExportKeyingMaterial("EXPORTER-Channel-Binding", nil, 32)
	return hex.EncodeToString(material), err
}

// Dial connects to the service, and returns the connection's binding.
func Dial(ctx context.Context, server, caBundle string) (conn net.Conn, binding string, err error) {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: pki.Pool(caBundle), ServerName: serverName, MinVersion: tls.VersionTLS13}}
	conn, err = dialer.DialContext(ctx, "tcp", server)
	if err != nil {
		return nil, "", engine.Transient(err)
	}
	binding, err = bindingOf(conn.(*tls.Conn).ConnectionState())
	if err != nil {
		return nil, "", errors.Join(err, conn.Close())
	}
	return conn, binding, nil
}

// Ask returns a token for a machine of a group. The error is Transient unless the service has turned the machine away.
func Ask(ctx context.Context, server, caBundle, group string, prove Prover) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeLimit)
	defer cancel()
	conn, binding, err := Dial(ctx, server, caBundle)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	proof, err := prove(ctx, binding)
	if err != nil {
		return "", err
	}
	return Request{Group: group, Binding: binding, Proof: proof}.Send(conn)
}

// Send returns the token that the service answers with.
func (r Request) Send(conn net.Conn) (string, error) {
	body, _ := json.Marshal(r) // a struct of strings always marshals
	request, err := http.NewRequest(http.MethodPost, "https://"+serverName+endpoint, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	if err := request.Write(conn); err != nil {
		return "", engine.Transient(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return "", engine.Transient(err)
	}
	defer response.Body.Close()
	return readAnswer(response)
}

func readAnswer(response *http.Response) (token string, err error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	text := strings.TrimSpace(string(body))
	switch {
	case response.StatusCode == http.StatusForbidden:
		return "", Refusal(text)
	case response.StatusCode != http.StatusOK:
		return "", engine.Transient(fmt.Errorf("the join service answered %s: %s", response.Status, text))
	case err != nil:
		return "", engine.Transient(err)
	}
	var reply answer
	if err := json.Unmarshal(body, &reply); err != nil {
		return "", engine.Transient(err)
	}
	return reply.Token, nil
}

// A Refusal says why a machine may not join.
type Refusal string

func (r Refusal) Error() string { return "turned away: " + string(r) }
