"""Where the values of an offloaded weight come from. All the views of a weight share one source."""

from __future__ import annotations

import weakref
from typing import Any

import torch

from .._connection import Connection
from .._link import Link, shared_link
from .._session import Settings
from .._strided import Strided
from .._tensors import Tensor
from .forms import Form, NoViewError, View


class Home:
    """The connection that weights are used on. Once that has closed, or in a process that they
    were pickled for, it is another with the same settings.
    """

    def __init__(self, settings: Settings, link: Link | None = None) -> None:
        self._settings, self._gpu = settings, Connection(link) if link else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Home, (self._settings,)

    def connection(self) -> Connection:
        if self._gpu is None or self._gpu._link.closed:
            self._gpu = Connection(shared_link(self._settings))
        return self._gpu


class Source:
    """What a set holds, converted to each of `casts` in turn. A layout is a view of it, as if it
    were row-major.

    One with a `label` is attached: any operator may fetch its values, with a warning that names it.
    The source of a state dict `is_exported`: it fetches its values once, when they are first read.
    """

    def __init__(
        self,
        stored: Form,
        home: Home,
        casts: tuple[torch.dtype, ...] = (),
        label: str | None = None,
        is_exported: bool = False,
    ) -> None:
        self.stored, self.home, self.casts = stored, home, casts
        self.label, self.is_exported = label, is_exported
        self.dtype = casts[-1] if casts else stored.dtype
        self.is_copied = bool(casts) and not (stored.is_quantized and self.dtype.itemsize == 2)
        self._converted: dict[torch.dtype, Source] = {}
        self._exported: weakref.ref[Source] | None = None
        self._copies: dict[Link, Tensor] = {}  # In the daemon, once converted.
        self._fetched: torch.Tensor | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.stored, self.home, self.casts, self.label)

    def converted(self, dtype: torch.dtype) -> Source:
        if dtype not in self._converted:
            casts = *self.casts, dtype
            self._converted[dtype] = Source(self.stored, self.home, casts, self.label)
        return self._converted[dtype]

    def exported(self) -> Source:
        """The same one while it is in use, so that tied weights are saved as tied."""
        source = self._exported() if self._exported else None
        if source is None:
            source = Source(self.stored, self.home, self.casts, self.label, is_exported=True)
            self._exported = weakref.ref(source)
        return source

    def values(self, layout: Strided) -> torch.Tensor:
        if not self.is_exported and (view := self._view(self.stored, layout)):
            return self._fetch(view)
        values = self._fetched
        if values is None:
            with torch.inference_mode(False):
                values = self._fetch(self.stored).contiguous()
            self._fetched = values if self.is_exported else None
        return values.as_strided(layout.shape, layout.strides, layout.offset)

    def operand(self, layout: Strided) -> Any:
        """The same values as one operand in the daemon, or None if they lie in pieces."""
        form = self.stored
        if self.is_copied:
            gpu = self.home.connection()
            if gpu._link not in self._copies:
                self._copies = {gpu._link: gpu.put(self._fetch(form))}
            form = View(self._copies[gpu._link])
        view = self._view(form, layout)
        operand = view and view.operand()
        return None if type(operand) is list else operand

    def drop_copies(self) -> bool:
        """They end with their session, at a fork or a lost connection. True if there were any."""
        copies, self._copies = self._copies, {}
        return bool(copies)

    @staticmethod
    def _view(form: Form, layout: Strided) -> Form | None:
        try:
            return form.restrided(layout)
        except NoViewError:
            return None

    def _fetch(self, form: Form) -> torch.Tensor:
        values = form.fetch(self.home.connection())
        for dtype in self.casts:
            values = values.to(dtype)
        return values
