//! The opening of a SOCKS 4, 4a or 5 connection, for `-D`.

use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::builtin::config::address::ForwardEnd;
use crate::builtin::flow::{BoxedReader, BoxedWriter};

const CONNECT: u8 = 1;
const NO_AUTHENTICATION: u8 = 0;
const NAME_LIMIT: usize = 255;
const GRANTED_4: [u8; 8] = [0, 90, 0, 0, 0, 0, 0, 0];
const GRANTED_5: [u8; 10] = [5, 0, 0, 1, 0, 0, 0, 0, 0, 0];

/// Reads where the client wants to go, and tells it to go ahead.
pub async fn target(reader: &mut BoxedReader, writer: &mut BoxedWriter) -> Result<ForwardEnd> {
    match reader.read_u8().await? {
        4 => version_4(reader, writer).await,
        5 => version_5(reader, writer).await,
        _ => bail!("it is not SOCKS"),
    }
}

async fn version_4(reader: &mut BoxedReader, writer: &mut BoxedWriter) -> Result<ForwardEnd> {
    ensure!(
        reader.read_u8().await? == CONNECT,
        "only CONNECT is supported"
    );
    let (port, address) = (reader.read_u16().await?, reader.read_u32().await?);
    let _user = read_until_nul(reader).await?;
    let host = match address {
        1..=255 => read_until_nul(reader).await?,
        _ => Ipv4Addr::from(address).to_string(),
    };
    writer.write_all(&GRANTED_4).await?;
    Ok(ForwardEnd::Tcp(Some(host), port))
}

async fn version_5(reader: &mut BoxedReader, writer: &mut BoxedWriter) -> Result<ForwardEnd> {
    let methods = read_with_length(reader).await?;
    ensure!(
        methods.contains(&NO_AUTHENTICATION),
        "it wants to authenticate"
    );
    writer.write_all(&[5, NO_AUTHENTICATION]).await?;
    let [_, command, _, address_type] = reader.read_u32().await?.to_be_bytes();
    ensure!(command == CONNECT, "only CONNECT is supported");
    let host = match address_type {
        1 => Ipv4Addr::from(reader.read_u32().await?).to_string(),
        3 => String::from_utf8(read_with_length(reader).await?)?,
        4 => Ipv6Addr::from(reader.read_u128().await?).to_string(),
        other => bail!("{other} is no address type"),
    };
    let port = reader.read_u16().await?;
    writer.write_all(&GRANTED_5).await?;
    Ok(ForwardEnd::Tcp(Some(host), port))
}

async fn read_with_length(reader: &mut BoxedReader) -> Result<Vec<u8>> {
    let mut bytes = vec![0; reader.read_u8().await?.into()];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn read_until_nul(reader: &mut BoxedReader) -> Result<String> {
    let mut bytes = Vec::new();
    while let byte @ 1.. = reader.read_u8().await? {
        ensure!(bytes.len() < NAME_LIMIT, "a name is too long");
        bytes.push(byte);
    }
    Ok(String::from_utf8(bytes)?)
}
