//! Packets' framing and encryption. Pure.

use anyhow::{Result, anyhow, ensure};
use bytes::{BufMut, Bytes, BytesMut};
use ring::aead::chacha20_poly1305_openssh::{KEY_LEN, OpeningKey, SealingKey, TAG_LEN};
use ring::aead::{Aad, Algorithm, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

/// OpenSSH's own limit.
pub const PACKET_LIMIT: usize = 256 * 1024;
const LENGTH_FIELD: usize = 4;
const MIN_PADDING: usize = 4;

#[derive(Default)]
pub enum Cipher {
    #[default]
    None,
    /// RFC 5647. The nonce's last eight bytes count the packets.
    Gcm(Box<LessSafeKey>, [u8; NONCE_LEN]),
    ChaCha([u8; KEY_LEN]),
}

impl Cipher {
    pub fn gcm(algorithm: &'static Algorithm, key: &[u8; KEY_LEN], iv: &[u8; KEY_LEN]) -> Self {
        let key = UnboundKey::new(algorithm, &key[..algorithm.key_len()]).expect("cut to length");
        Self::Gcm(
            Box::new(LessSafeKey::new(key)),
            std::array::from_fn(|at| iv[at]),
        )
    }

    /// The block size, how much of the length field counts towards it, and the tag's size.
    fn layout(&self) -> (usize, usize, usize) {
        match self {
            Self::None => (8, LENGTH_FIELD, 0),
            Self::Gcm(..) => (16, 0, TAG_LEN),
            Self::ChaCha(_) => (8, 0, TAG_LEN),
        }
    }
}

fn advance(nonce: &mut [u8; NONCE_LEN]) -> Nonce {
    let current = Nonce::assume_unique_for_key(*nonce);
    let counter = nonce.last_chunk_mut().expect("twelve bytes hold eight");
    *counter = u64::from_be_bytes(*counter).wrapping_add(1).to_be_bytes();
    current
}

/// The state of the packets that go one way.
#[derive(Default)]
pub struct PacketCodec {
    pub cipher: Cipher,
    sequence: u32,
}

impl PacketCodec {
    /// Appends `payload` to `out` as a packet.
    pub fn seal(&mut self, payload: &[u8], out: &mut BytesMut) {
        let (block, counted, tag_size) = self.cipher.layout();
        let unpadded = counted + 1 + payload.len();
        let padding = (unpadded + MIN_PADDING).next_multiple_of(block) - unpadded;
        let start = out.len();
        out.put_u32((1 + payload.len() + padding) as u32);
        out.put_u8(padding as u8);
        out.put_slice(payload);
        out.put_bytes(0, padding);
        let (packet, mut tag) = (&mut out[start..], [0; TAG_LEN]);
        match &mut self.cipher {
            Cipher::None => {}
            Cipher::Gcm(key, nonce) => {
                let (length, body) = packet.split_at_mut(LENGTH_FIELD);
                let made = key.seal_in_place_separate_tag(advance(nonce), Aad::from(length), body);
                tag.copy_from_slice(made.expect("far below GCM's limit").as_ref());
            }
            Cipher::ChaCha(key) => {
                SealingKey::new(key).seal_in_place(self.sequence, packet, &mut tag)
            }
        }
        out.put_slice(&tag[..tag_size]);
        self.sequence = self.sequence.wrapping_add(1);
    }

    /// Takes the first packet out of `input`, if all of it is there. Its payload is never empty.
    pub fn open(&mut self, input: &mut BytesMut) -> Result<Option<Bytes>> {
        let Some(&field) = input.first_chunk::<LENGTH_FIELD>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes(match &self.cipher {
            Cipher::ChaCha(key) => OpeningKey::new(key).decrypt_packet_length(self.sequence, field),
            _ => field,
        }) as usize;
        let (block, counted, tag_size) = self.cipher.layout();
        let is_sound =
            (1..=PACKET_LIMIT).contains(&length) && (counted + length).is_multiple_of(block);
        ensure!(is_sound, "a packet cannot be {length} bytes long");
        let end = LENGTH_FIELD + length;
        if input.len() < end + tag_size {
            return Ok(None);
        }
        let mut packet = input.split_to(end + tag_size);
        match &mut self.cipher {
            Cipher::None => Ok(()),
            Cipher::Gcm(key, nonce) => {
                let body = &mut packet[LENGTH_FIELD..];
                key.open_in_place(advance(nonce), Aad::from(field), body)
                    .map(drop)
            }
            Cipher::ChaCha(key) => {
                let (body, tag) = packet.split_last_chunk_mut().expect("its size was checked");
                OpeningKey::new(key)
                    .open_in_place(self.sequence, body, tag)
                    .map(drop)
            }
        }
        .map_err(|_| anyhow!("a packet is corrupt"))?;
        self.sequence = self.sequence.wrapping_add(1);
        let padding = usize::from(packet[LENGTH_FIELD]);
        ensure!(
            padding >= MIN_PADDING && padding + 1 < length,
            "a packet's padding is wrong"
        );
        Ok(Some(packet.freeze().slice(LENGTH_FIELD + 1..end - padding)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use ring::aead::{AES_128_GCM, AES_256_GCM};

    use super::*;

    fn codec(choice: usize) -> PacketCodec {
        let cipher = match choice {
            0 => Cipher::None,
            1 => Cipher::gcm(&AES_128_GCM, &[1; KEY_LEN], &[0xff; KEY_LEN]),
            2 => Cipher::gcm(&AES_256_GCM, &[2; KEY_LEN], &[3; KEY_LEN]),
            _ => Cipher::ChaCha([4; KEY_LEN]),
        };
        // Both counters wrap within a few packets.
        PacketCodec {
            cipher,
            sequence: u32::MAX - 1,
        }
    }

    fn sealed(choice: usize, payloads: &[Vec<u8>]) -> BytesMut {
        let (mut sender, mut stream) = (codec(choice), BytesMut::new());
        for payload in payloads {
            sender.seal(payload, &mut stream);
        }
        stream
    }

    /// The payloads that come out before the stream ends or is refused.
    fn opened(choice: usize, stream: &[u8], step: usize) -> Vec<Vec<u8>> {
        let (mut receiver, mut input, mut found) = (codec(choice), BytesMut::new(), Vec::new());
        for piece in stream.chunks(step) {
            input.put_slice(piece);
            while let Some(next) = receiver.open(&mut input).transpose() {
                let Ok(payload) = next else { return found };
                found.push(payload.to_vec());
            }
        }
        found
    }

    fn payloads() -> impl Strategy<Value = Vec<Vec<u8>>> {
        vec(vec(any::<u8>(), 1..80), 1..6)
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn packets_survive_any_split(choice in 0..4usize, sent in payloads(), step in 1..200usize) {
            prop_assert_eq!(opened(choice, &sealed(choice, &sent), step), sent);
        }

        #[test]
        fn a_changed_packet_never_comes_out(
            choice in 1..4usize, sent in payloads(), at: usize, change in 1..=255u8,
        ) {
            let mut stream = sealed(choice, &sent);
            let at = at % stream.len();
            stream[at] ^= change;
            let found = opened(choice, &stream, 64);
            prop_assert!(found.len() < sent.len() && sent.starts_with(&found));
        }

        #[test]
        fn noise_gives_no_empty_or_oversized_payload(
            choice in 0..4usize, length in 0..40u32, padding in 0..40u8, rest in vec(any::<u8>(), 0..99),
        ) {
            let stream = [&length.to_be_bytes()[..], &[padding], &rest].concat();
            for payload in opened(choice, &stream, 7) {
                prop_assert!(choice == 0 && (1..stream.len()).contains(&payload.len()));
            }
        }
    }

    #[test]
    fn an_oversized_packet_is_refused_before_it_is_read() {
        let mut input = BytesMut::from(&(PACKET_LIMIT as u32 + 4).to_be_bytes()[..]);
        assert!(PacketCodec::default().open(&mut input).is_err());
    }
}
