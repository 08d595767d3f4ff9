// Package remote reaches a machine over SSH, with a pinned host key.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/planner/planner/engine"
)

const handshakeLimit = 20 * time.Second

// A Login is what it takes to log in to one machine as root.
type Login struct {
	// HostKey is in the form of authorized_keys, and PrivateKey is PEM.
	HostKey, PrivateKey string
}

// A Client is a connection to a machine.
type Client struct{ ssh *ssh.Client }

// Connect logs in over conn, which it takes over. Every failure but a wrong host key is Transient, as it is while a machine boots.
func Connect(ctx context.Context, conn net.Conn, login Login) (client *Client, err error) {
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(login.HostKey))
	if err != nil {
		return nil, fmt.Errorf("the pinned host key: %w", err)
	}
	signer, err := ssh.ParsePrivateKey([]byte(login.PrivateKey))
	if err != nil {
		return nil, fmt.Errorf("the stored SSH key: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	errWrongKey := errors.New("the machine's SSH host key is not the pinned one")
	session, channels, requests, err := ssh.NewClientConn(conn, conn.RemoteAddr().String(), &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyAlgorithms: []string{hostKey.Type()},
		HostKeyCallback: func(host string, address net.Addr, key ssh.PublicKey) error {
			if ssh.FixedHostKey(hostKey)(host, address, key) != nil {
				return errWrongKey
			}
			return nil
		},
	})
	if errors.Is(err, errWrongKey) {
		return nil, errWrongKey
	} else if err != nil {
		return nil, engine.Transient(err)
	}
	return &Client{ssh.NewClient(session, channels, requests)}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.ssh.Close() }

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
