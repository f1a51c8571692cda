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
	if err == nil {
		err = closeWrite(to)
	}
	if err != nil {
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

func (b buffered) CloseWrite() error { return closeWrite(b.Conn) }

// closeWrite tells the far end that nothing more will be sent. A connection that cannot end one way is closed.
func closeWrite(conn net.Conn) error {
	if half, canEndOneWay := conn.(interface{ CloseWrite() error }); canEndOneWay {
		return half.CloseWrite()
	}
	return conn.Close()
}

// Accept serves each connection of a listener on a goroutine of its own, until the listener is closed.
func Accept(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go serve(conn)
	}
}
