package jetstream

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/portyard/portyard/protocol"
)

// A request or reply is JSON, compressed when large, and split to fit NATS's payload limit.
const (
	headerVersion  = "Portyard-Version"
	headerEncoding = "Portyard-Encoding"
	// headerPart is "index/count", on a message that was split.
	headerPart = "Portyard-Part"
	// headerError names the kind of error whose text is the body.
	headerError = "Portyard-Error"
	// headerWorking marks an empty reply that says the real one is still to come.
	headerWorking = "Portyard-Working"
	// headerReplyTo repeats a node's reply subject, which the server replaces between accounts.
	headerReplyTo = "Portyard-Reply-To"
	// importedReply starts such a replacement. Only the server can make one.
	importedReply = "_R_."

	encodingS2    = "s2"
	compressAbove = 32 << 10
	partBytes     = 768 << 10
	// maxMessageBytes bounds a message before and after it is expanded.
	maxMessageBytes = 128 << 20
	// maxNodeMessageBytes is the same for what a node sends.
	maxNodeMessageBytes = 32 << 20
)

var errorKinds = map[string]error{
	"not-found": ErrNotFound, "stale": ErrStale, "unavailable": ErrUnavailable, "full": ErrFull, "damaged": ErrDamaged,
}

type message struct {
	header nats.Header
	body   []byte
}

func newMessage(body []byte) message {
	return message{header: nats.Header{headerVersion: {strconv.Itoa(protocol.Version)}}, body: body}
}

func encode(value any) (message, error) {
	// Chunks are most of the traffic, and gain nothing from JSON.
	if chunk, ok := value.(protocol.Chunk); ok {
		return newMessage(append(binary.BigEndian.AppendUint64(nil, chunk.Cursor), chunk.Data...)), nil
	}
	body, err := json.Marshal(value)
	if err != nil {
		return message{}, err
	}
	if len(body) > maxMessageBytes {
		return message{}, tooLarge(maxMessageBytes)
	}
	m := newMessage(body)
	if len(body) > compressAbove {
		m.body = s2.Encode(nil, body)
		m.header.Set(headerEncoding, encodingS2)
	}
	return m, nil
}

func encodeError(err error) message {
	m := newMessage([]byte(err.Error()))
	m.header.Set(headerError, "refused")
	for name, kind := range errorKinds {
		if errors.Is(err, kind) {
			m.header.Set(headerError, name)
		}
	}
	return m
}

// decode fills value, which may be nil, or returns the error that the message carries.
func (m message) decode(value any, limit int) error {
	if kind := m.header.Get(headerError); kind != "" {
		return &kindError{kind: errorKinds[kind], text: string(m.body)}
	}
	version, err := strconv.Atoi(m.header.Get(headerVersion))
	if err != nil {
		return errors.New("the message has no format version")
	}
	if err := protocol.CheckVersion("the message", version); err != nil || value == nil {
		return err
	}
	body := m.body
	if m.header.Get(headerEncoding) == encodingS2 {
		if size, err := s2.DecodedLen(body); err == nil && size > limit {
			return tooLarge(limit)
		}
		if body, err = s2.Decode(nil, body); err != nil {
			return fmt.Errorf("expand the message: %w", err)
		}
	}
	if chunk, ok := value.(*protocol.Chunk); ok && len(body) >= 8 {
		*chunk = protocol.Chunk{Cursor: binary.BigEndian.Uint64(body), Data: body[8:]}
		return nil
	}
	return json.Unmarshal(body, value)
}

func tooLarge(limit int) error {
	return fmt.Errorf("the message is over the limit of %d MiB", limit>>20)
}

func (m message) send(conn *nats.Conn, subject, reply string) error {
	count := max(1, (len(m.body)+partBytes-1)/partBytes)
	for index := range count {
		if count > 1 {
			m.header.Set(headerPart, fmt.Sprintf("%d/%d", index, count))
		}
		part := m.body[index*partBytes : min(len(m.body), (index+1)*partBytes)]
		if err := conn.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Header: m.header, Data: part}); err != nil {
			return err
		}
	}
	return nil
}

// assembly joins the parts of one message.
type assembly struct {
	body []byte
	next int
}

// add returns the message once its last part is in.
func (a *assembly) add(part *nats.Msg, limit int) (m message, whole bool, err error) {
	position := part.Header.Get(headerPart)
	if position == "" {
		return message{part.Header, part.Data}, true, nil
	}
	var index, count int
	if _, err := fmt.Sscanf(position, "%d/%d", &index, &count); err != nil || index != a.next {
		return message{}, false, Errorf(ErrUnavailable, "a part of the message was lost")
	}
	if count-1 > limit/partBytes || len(a.body)+len(part.Data) > limit {
		return message{}, false, tooLarge(limit)
	}
	a.body = append(a.body, part.Data...)
	a.next++
	return message{part.Header, a.body}, a.next >= count, nil
}
