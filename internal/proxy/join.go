package proxy

import (
	"bufio"
	"errors"
	"io"
	"net"
	"time"
)

// Join copies between two connections, both ways, until each has said all. It closes neither, unless one fails.
func Join(a, b net.Conn) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		pour(a, b)
	}()
	pour(b, a)
	<-done
}

func pour(to, from net.Conn) {
	_, err := io.Copy(to, from)
	half, canEndOneWay := to.(interface{ CloseWrite() error })
	if err != nil || !canEndOneWay || half.CloseWrite() != nil {
		_ = to.Close()
		_ = from.Close()
	}
}

// buffered is a connection of which more may have been read than was used.
type buffered struct {
	net.Conn
	reader *bufio.Reader
}

func (b buffered) Read(into []byte) (int, error) { return b.reader.Read(into) }

func (b buffered) CloseWrite() error {
	if half, canEndOneWay := b.Conn.(interface{ CloseWrite() error }); canEndOneWay {
		return half.CloseWrite()
	}
	return b.Close()
}

// Accept serves each connection of a listener on a goroutine of its own, until the listener is closed.
func Accept(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) { // out of descriptors
				time.Sleep(50 * time.Millisecond)
				continue
			}
			return
		}
		go serve(conn)
	}
}
