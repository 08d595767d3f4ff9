// Package remote reaches a machine over SSH, with a pinned host key.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/environment"
)

const (
	// Port is where a machine's sshd listens.
	Port = 22

	dialLimit      = 5 * time.Second
	handshakeLimit = 20 * time.Second
)

// A Login is what it takes to log in to one machine as root.
type Login struct {
	// HostKeys are in the form of authorized_keys, and of one type. The machine must have one of them, unless Unpinned.
	HostKeys []string
	Unpinned bool
	// PrivateKey is PEM.
	PrivateKey string
}

// A Client is a connection to a machine.
type Client struct{ ssh *ssh.Client }

// ErrWrongKey is the one failure to log in that is not Transient.
var ErrWrongKey = errors.New("the machine's SSH host key is not the pinned one")

// Dial is Connect for a machine that this host has a route to.
func Dial(ctx context.Context, env environment.Variables, address netip.Addr, login Login) (*Client, error) {
	conn, err := env.Dialer(dialLimit).DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, Port))
	if err != nil {
		return nil, engine.Transient(err)
	}
	return Connect(ctx, conn, login)
}

// Connect logs in over conn, which it takes over.
func Connect(ctx context.Context, conn net.Conn, login Login) (client *Client, err error) {
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	config, err := login.clientConfig()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	session, channels, requests, err := ssh.NewClientConn(conn, conn.RemoteAddr().String(), config)
	if errors.Is(err, ErrWrongKey) {
		return nil, ErrWrongKey
	}
	if err != nil {
		return nil, engine.Transient(err)
	}
	return &Client{ssh.NewClient(session, channels, requests)}, nil
}

func (l Login) clientConfig() (*ssh.ClientConfig, error) {
	pinned := map[string]bool{}
	var algorithms []string
	for _, text := range l.HostKeys {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("the pinned host key: %w", err)
		}
		pinned[string(key.Marshal())] = true
		algorithms = []string{key.Type()}
	}
	signer, err := ssh.ParsePrivateKey([]byte(l.PrivateKey))
	if err != nil {
		return nil, fmt.Errorf("the stored SSH key: %w", err)
	}
	return &ssh.ClientConfig{
		User:              "root",
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if l.Unpinned || pinned[string(key.Marshal())] {
				return nil
			}
			return ErrWrongKey
		},
	}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.ssh.Close() }

// Output returns what a command line prints, and an error unless it succeeds.
func (c *Client) Output(ctx context.Context, command string, stdin io.Reader) (string, error) {
	var stdout, stderr strings.Builder
	status, err := c.Run(ctx, command, stdin, &stdout, &stderr)
	if err == nil && status != 0 {
		return stdout.String(), fmt.Errorf("exit status %d: %s", status, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), engine.Transient(err)
}

// Tunnel connects from the machine to an address. It takes over the client, which closes with the tunnel.
func (c *Client) Tunnel(ctx context.Context, address string) (net.Conn, error) {
	conn, err := c.ssh.DialContext(ctx, "tcp", address)
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return tunnel{conn, c}, nil
}

type tunnel struct {
	net.Conn
	client *Client
}

func (t tunnel) Close() error { return t.client.Close() }

// Run runs a command line, or a shell if it is empty, and returns its exit status.
func (c *Client) Run(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	session, err := c.ssh.NewSession()
	if err != nil {
		return 0, err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	session.Stdout, session.Stderr = stdout, stderr
	if stdin != nil {
		// Not session.Stdin, for which Wait would wait on the user's next keystroke.
		input, err := session.StdinPipe()
		if err != nil {
			return 0, err
		}
		go func() {
			_, _ = io.Copy(input, stdin)
			_ = input.Close()
		}()
	}

	if command != "" {
		err = session.Run(command)
	} else {
		err = shell(session, stdin)
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

func shell(session *ssh.Session, stdin io.Reader) error {
	if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		width, height, err := term.GetSize(int(file.Fd()))
		if err != nil {
			return err
		}
		if err := session.RequestPty(os.Getenv("TERM"), height, width, nil); err != nil {
			return err
		}
		before, err := term.MakeRaw(int(file.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(int(file.Fd()), before) }()
	}
	if err := session.Shell(); err != nil {
		return err
	}
	return session.Wait()
}
