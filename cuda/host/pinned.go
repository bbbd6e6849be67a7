package host

import (
	"fmt"
	"syscall"

	"warpflight/cuda/internal/fault"
)

// Pin returns memory outside Go's heap.
func (*Machine) Pin(bytes int64) ([]byte, error) {
	pinned, err := syscall.Mmap(-1, 0, int(bytes), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fault.ErrOutOfMemory, err)
	}
	return pinned, nil
}

// Unpin frees what Pin returned.
func (*Machine) Unpin(pinned []byte) { _ = syscall.Munmap(pinned) } // It fails only for other memory.

// UploadPinned is Upload.
func (m *Machine) UploadPinned(stream uintptr, dst uint64, src []byte) error {
	return m.Upload(stream, dst, src)
}

// DownloadPinned is Download.
func (*Machine) DownloadPinned(_ uintptr, dst []byte, src uint64) error {
	copy(dst, Bytes(src, int64(len(dst))))
	return nil
}
