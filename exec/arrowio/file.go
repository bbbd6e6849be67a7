package arrowio

import (
	"errors"
	"io"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

const (
	// FileMagic starts and ends a file in the IPC file format, also called Feather.
	FileMagic = "ARROW1"
	// StreamMagic precedes the length of each message's header, except in old
	// files, and so it starts a file in the IPC stream format.
	StreamMagic = "\xFF\xFF\xFF\xFF"
)

// cursor reads framed messages. It allocates only for bytes that the file has.
type cursor struct {
	file      io.ReaderAt
	pos, size int64
}

func (c *cursor) read(n int64) ([]byte, error) {
	if c.pos < 0 || n < 0 || n > c.size-c.pos {
		return nil, malformed("truncated: %d bytes are needed at position %d of %d", n, c.pos, c.size)
	}
	content := make([]byte, n)
	if got, err := c.file.ReadAt(content, c.pos); got < len(content) {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	c.pos += n
	return content, nil
}

func (c *cursor) message() (Message, error) {
	if c.pos == c.size {
		return Message{}, io.EOF
	}
	length, err := c.read(4)
	if err == nil && string(length) == StreamMagic {
		length, err = c.read(4)
	}
	if err != nil {
		return Message{}, err
	}
	if flatbuffers.GetUint32(length) == 0 {
		if c.pos != c.size {
			return Message{}, malformed("%d bytes follow the end of the stream", c.size-c.pos)
		}
		return Message{}, io.EOF
	}
	header, err := c.read(int64(flatbuffers.GetUint32(length)))
	if err != nil {
		return Message{}, err
	}
	body, err := c.read(root(header).int64(messageBodyLength))
	return Message{Header: header, Body: body}, err
}

// OpenStream reads size bytes in the IPC stream format.
func OpenStream(file io.ReaderAt, size int64) (*Reader, error) {
	return NewReader((&cursor{file: file, size: size}).message)
}

// OpenFile reads size bytes in the IPC file format.
func OpenFile(file io.ReaderAt, size int64) (r *Reader, err error) {
	defer guard(&err)
	const trailerBytes = int64(4 + len(FileMagic))
	c := &cursor{file: file, pos: size - trailerBytes, size: size}
	trailer, err := c.read(trailerBytes)
	if err != nil {
		return nil, err
	}
	if string(trailer[4:]) != FileMagic {
		return nil, malformed("truncated: the file has no footer")
	}
	footerBytes := int64(flatbuffers.GetUint32(trailer))
	c.pos -= trailerBytes + footerBytes
	content, err := c.read(footerBytes)
	if err != nil {
		return nil, err
	}
	const blockBytes = 24 // It starts with the message's position.
	footer := root(content)
	blocks := slices.Concat(footer.vector(footerDictionaries, blockBytes), footer.vector(footerBatches, blockBytes))
	schema := schemaMessage(footer)
	return NewReader(func() (Message, error) {
		switch {
		case schema != nil:
			defer func() { schema = nil }()
			return Message{Header: schema}, nil
		case len(blocks) == 0:
			return Message{}, io.EOF
		}
		c.pos, blocks = flatbuffers.GetInt64(blocks), blocks[blockBytes:]
		m, err := c.message()
		if errors.Is(err, io.EOF) {
			err = malformed("the footer lists a batch that is not there")
		}
		return m, err
	})
}

// schemaMessage wraps the footer in a message that refers to the schema inside it.
func schemaMessage(footer table) []byte {
	b := flatbuffers.NewBuilder(len(footer.Bytes) + 64)
	vector := b.CreateByteVector(footer.Bytes)
	b.StartObject(3)
	b.PrependUOffsetTSlot(messageHeader, vector-flatbuffers.SizeUOffsetT-footer.child(footerSchema).Pos, 0)
	b.PrependInt16Slot(messageVersion, max(footer.int16(footerVersion), version4), 0)
	b.PrependByteSlot(messageKind, kindSchema, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}
