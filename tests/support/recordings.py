"""Recordings made here. A sound is a row of beeps, whose pitch the test provider hears as a word."""

import io
import wave

import av
import numpy
from PIL import Image

RATE = 16_000
WORDS = ["apple", "bridge", "candle", "dolphin", "engine", "forest"]
# By extension: the muxer, and the codecs for sound and picture.
_FORMATS = {
    "wav": ("wav", "pcm_s16le", None),
    "mp3": ("mp3", "libmp3lame", None),
    "m4a": ("ipod", "aac", None),
    "ogg": ("ogg", "libopus", None),
    "flac": ("flac", "flac", None),
    "webm": ("webm", "libopus", "libvpx"),
    "mp4": ("mp4", "aac", "libx264"),
    "mov": ("mov", "aac", "mpeg4"),
}


def _pitch(word):
    return 400 + 200 * WORDS.index(word)


def recording(extension, said=None, seconds=3, colours=(), rotation=0, **options):
    """`said` has a word by its second, and lasts one. `colours` share a video's length, over its top half."""
    muxer, sound_codec, picture_codec = _FORMATS[extension]
    with av.open(file := io.BytesIO(), "w", muxer, options) as container:
        # At its default bit rate, the AAC encoder of PyAV 19 never finishes a long silence.
        sound = said is not None and container.add_stream(sound_codec, RATE, layout="mono", bit_rate=32_000)
        if colours:
            track = container.add_stream(picture_codec, 2, width=320, height=180, pix_fmt="yuv420p")
            if rotation:
                track.set_display_rotation(rotation)
            for number in range(2 * seconds):
                picture = Image.new("RGB", (320, 180))
                picture.paste(colours[number * len(colours) // (2 * seconds)], (0, 0, 320, 90))
                container.mux(track.encode(av.VideoFrame.from_image(picture)))
            container.mux(track.encode())
        if sound:
            samples, one_second = numpy.zeros((1, seconds * RATE), "int16"), numpy.arange(RATE) / RATE
            for at, word in said.items():
                samples[0, at * RATE : (at + 1) * RATE] = 9000 * numpy.sin(
                    2 * numpy.pi * _pitch(word) * one_second
                )
            frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            frame.rate, frame.pts = RATE, 0
            container.mux([*sound.encode(frame), *sound.encode()])
    return file.getvalue()


def heard(data):
    """A WAV's length, and each word in it by the second at which it starts."""
    with wave.open(io.BytesIO(data)) as wav:
        rate, samples = wav.getframerate(), numpy.frombuffer(wav.readframes(wav.getnframes()), "int16")
    step, words, last = rate // 10, {}, None
    for at in range(0, len(samples) - step, step):
        piece, word = samples[at : at + step], None
        if piece.std() > 2000:
            pitch = abs(numpy.fft.rfft(piece)).argmax() * 10
            word = min(WORDS, key=lambda each: abs(_pitch(each) - pitch))
        if word and word != last:
            # Half a second in, so that a codec's delay cannot change the whole second.
            words[at / rate + 0.5] = word
        last = word
    return len(samples) / rate, words
